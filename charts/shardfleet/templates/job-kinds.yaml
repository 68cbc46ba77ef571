{{- with .Values.jobs.kinds -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: shardfleet-job-kinds
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "shardfleet.labels" $ | nindent 4 }}
data:
  job-kinds.yaml: | {{- toYaml (dict "kinds" .) | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shardfleet-job-kinds
  labels: {{- include "shardfleet.labels" $ | nindent 4 }}
rules:
{{- range . }}
{{- $group := splitList "/" .apiVersion | first | quote }}
- {apiGroups: [{{ $group }}], resources: [{{ quote .resource }}], verbs: [get, list, watch, patch, delete]}
- {apiGroups: [{{ $group }}], resources: [{{ .resource }}/status, {{ .resource }}/finalizers], verbs: [update]}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shardfleet-job-kinds
  labels: {{- include "shardfleet.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shardfleet-job-kinds}
subjects:
- {kind: ServiceAccount, name: shardfleet, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
