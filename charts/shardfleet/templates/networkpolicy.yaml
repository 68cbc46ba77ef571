{{- with .Values.networkPolicy }}
{{- if .enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: shardfleet
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "shardfleet.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "shardfleet.selector" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
  - ports: [{port: 9443, protocol: TCP}]
    {{- with .webhookFrom }}
    from: {{- toYaml . | nindent 4 }}
    {{- /* Where the API servers call through konnectivity, the call comes from its agent's pod. AKS labels that with "app". */}}
    {{- range list "k8s-app" "app" }}
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: kube-system}
      podSelector:
        matchLabels: { {{- . }}: konnectivity-agent}
    {{- end }}
    {{- end }}
  - ports: [{port: 8443, protocol: TCP}]
    {{- with .metricsFrom }}
    from: {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with .egress }}
  egress: {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
{{- end }}
