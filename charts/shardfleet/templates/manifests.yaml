{{- /*
Everything in manifests/hub, which can also be applied without Helm. The fleet fills in some of those
objects, so nothing here may give them webhooks, data, rules or a Service: an upgrade would then blank them.
*/}}
{{- range include "shardfleet.read" (dict "files" .Files "glob" "manifests/hub/*.yaml") | fromJsonArray }}
{{- $object := . }}
{{- $annotations := dict }}
{{- $wanted := ne .kind "Namespace" }}
{{- if eq .kind "CustomResourceDefinition" }}
  {{- $wanted = $.Values.crds.install }}
  {{- $annotations = dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- else }}
  {{- /* Replaced in JSON, where a namespace called 123 or no is still a string. */}}
  {{- $object = toJson . | replace "shardfleet-system" $.Release.Namespace | fromJson }}
  {{- if eq .kind "APIService" }}{{ $wanted = $.Values.logs.enabled }}{{ end }}
  {{- if eq .kind "ServiceAccount" }}{{ $annotations = $.Values.serviceAccount.annotations }}{{ end }}
{{- end }}
{{- if $wanted }}
{{- $metadata := $object.metadata }}
{{- $_ := set $metadata "labels" (include "shardfleet.labelsWith" (list $ $metadata.labels) | fromYaml) }}
{{- if $annotations }}{{ $_ = set $metadata "annotations" (merge (dict) ($metadata.annotations | default dict) $annotations) }}{{ end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
