{{- /* RBAC cannot select by label, so the right covers every Secret of those namespaces. It allows no list. */}}
{{- if .Values.exportSecrets.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shardfleet-export-secrets
  labels: {{- include "shardfleet.labels" . | nindent 4 }}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- range .Values.exportSecrets.namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if . }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: shardfleet-export-secrets
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "shardfleet.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shardfleet-export-secrets}
subjects:
- {kind: ServiceAccount, name: shardfleet, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
