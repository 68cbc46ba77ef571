{{/* The parts of a replica's container that follow from values, each as a YAML list. */}}

{{- define "shardfleet.args" -}}
{{- $commands := .Values.kubeconfig.allow.exec | default list }}
{{- range .Values.credentialPlugins }}{{ $commands = append $commands .name }}{{ end }}
{{- $groups := list }}
{{- range .Values.config.types }}{{ $groups = append $groups .group }}{{ end }}
{{- $allow := .Values.kubeconfig.allow }}
{{- $flags := dict
  "log-level" .Values.log.level
  "log-format" .Values.log.format
  "origin" .Values.origin
  "create-worker-namespaces" (ternary "" "false" .Values.workers.createNamespaces)
  "check-worker-secrets" (ternary "" "false" .Values.workers.checkSecrets)
  "kubeconfig-dir" .Values.kubeconfig.dir
  "kubeconfig-allow-exec" ($commands | uniq | join ",")
  "kubeconfig-allow-auth-provider" ($allow.authProviders | join ",")
  "kubeconfig-allow-token-file" $allow.tokenFile
  "kubeconfig-allow-key-file" $allow.keyFile
  "kubeconfig-allow-ca-file" $allow.caFile
  "kubeconfig-allow-plain-http" $allow.plainHTTP
  "kubeconfig-allow-skip-tls-verify" $allow.skipTLSVerify
  "enable-jobset" (ternary "" "false" .Values.jobs.jobSet)
  "enable-rayjob" (ternary "" "false" .Values.jobs.rayJob)
  "enable-trainjob" (ternary "" "false" .Values.jobs.trainJob)
  "enable-pytorchjob" (ternary "" "false" .Values.jobs.pyTorchJob)
  "enable-mpijob" (ternary "" "false" .Values.jobs.mpiJob)
  "job-kinds-file" (empty .Values.jobs.kinds | ternary "" "/etc/shardfleet/job-kinds.yaml")
  "config-groups" ($groups | uniq | join ",")
  "config-namespace" .Values.config.namespace
  "config-dry-run" .Values.config.dryRun
  "max-log-streams" (int .Values.logs.maxStreams)
  "max-log-streams-per-namespace" (int .Values.logs.maxStreamsPerNamespace)
  "webhook-cert-secret" (include "shardfleet.certificateSecret" .)
  "shutdown-delay" (printf "%ds" (int .Values.shutdownDelaySeconds))
  "metrics-secure" (ternary "" "false" .Values.metrics.secure) -}}
- run
{{- range $flag, $value := $flags }}
{{- if $value }}
- {{ printf "--%s=%v" $flag $value | quote }}
{{- end }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{- define "shardfleet.runsCommands" -}}
{{- if or .Values.credentialPlugins .Values.kubeconfig.allow.exec }}true{{ end }}
{{- end }}

{{- define "shardfleet.ownEnv" -}}
- {name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
- {name: POD_NAMESPACE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}}
- {name: POD_UID, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.uid}}}
{{- /* A million bytes for each MiB is 95% of the limit, even of one that a LimitRange or an autoscaler sets. */}}
- {name: MEMORY_LIMIT_MIB, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
- {name: GOMEMLIMIT, value: "$(MEMORY_LIMIT_MIB)000000"}
{{- if include "shardfleet.runsCommands" . }}
{{- $path := list }}
{{- range .Values.credentialPlugins }}
{{- $path = append $path (printf "/plugins/%s%s" .name (.imageVolume | default false | ternary .directory "") | clean) }}
{{- end }}
- {name: PATH, value: {{ concat $path (list "/usr/local/bin" "/usr/bin" "/bin") | join ":" | quote }}}
- {name: HOME, value: /tmp}
{{- end }}
{{- end }}

{{/* Server-side apply refuses a name that appears twice. */}}
{{- define "shardfleet.env" -}}
{{- $taken := list }}
{{- range .Values.extraEnv }}{{ $taken = append $taken .name }}{{ end }}
{{- $env := list }}
{{- range include "shardfleet.ownEnv" . | fromYamlArray }}
{{- if not (has .name $taken) }}{{ $env = append $env . }}{{ end }}
{{- end }}
{{- toYaml (concat $env (.Values.extraEnv | default list)) }}
{{- end }}

{{- define "shardfleet.volumes" -}}
{{- if .Values.jobs.kinds }}
- {name: job-kinds, configMap: {name: shardfleet-job-kinds}}
{{- end }}
{{- if include "shardfleet.runsCommands" . }}
- {name: tmp, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
{{- end }}
{{- range $i, $plugin := .Values.credentialPlugins }}
- name: plugin-{{ $i }}
  {{- if .imageVolume }}
  image: {reference: {{ quote .image }}, pullPolicy: {{ $.Values.image.pullPolicy }}}
  {{- else }}
  emptyDir: {}
  {{- end }}
{{- end }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "shardfleet.volumeMounts" -}}
{{- if .Values.jobs.kinds }}
- {name: job-kinds, mountPath: /etc/shardfleet, readOnly: true}
{{- end }}
{{- if include "shardfleet.runsCommands" . }}
- {name: tmp, mountPath: /tmp}
{{- end }}
{{- range $i, $plugin := .Values.credentialPlugins }}
- {name: plugin-{{ $i }}, mountPath: /plugins/{{ .name }}, readOnly: true}
{{- end }}
{{- with .Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "shardfleet.initContainers" -}}
{{- range $i, $plugin := .Values.credentialPlugins }}
{{- if not .imageVolume }}
- name: plugin-{{ $i }}
  image: {{ quote .image }}
  imagePullPolicy: {{ $.Values.image.pullPolicy }}
  command: [cp, {{ printf "%s/%s" .directory .name | clean | quote }}, /shardfleet-plugin/]
  resources: {{- toYaml $.Values.resources | nindent 4 }}
  {{- include "shardfleet.containerSecurity" . | nindent 2 }}
  volumeMounts:
  - {name: plugin-{{ $i }}, mountPath: /shardfleet-plugin}
{{- end }}
{{- end }}
{{- with .Values.extraInitContainers }}
{{ toYaml . }}
{{- end }}
{{- end }}
