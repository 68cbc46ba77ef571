{{- define "quota" -}}
nominalQuota: {{.Nominal}}{{with .Borrowing}}, borrowingLimit: {{.}}{{end}}{{with .Lending}}, lendingLimit: {{.}}{{end}}
{{- end}}
{{- define "groups"}}
  resourceGroups:
  - coveredResources: [cpu, example.com/gpu]
    flavors:
    {{- range .}}
    - name: {{.Flavor}}
      resources:
      - {name: cpu, {{template "quota" .CPU}}}
      - {name: example.com/gpu, {{template "quota" .GPU}}}
    {{- end}}
{{- end -}}
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: reserved}
spec:
  nodeLabels: {example.com/pool: reserved}
  nodeTaints: [{key: example.com/reserved, effect: NoSchedule}]
  tolerations: [{key: example.com/reserved, operator: Exists}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: on-demand}
spec:
  nodeLabels: {example.com/pool: on-demand}
  nodeTaints: [{key: example.com/costly, effect: PreferNoSchedule}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: spot}
spec:
  nodeLabels: {example.com/pool: spot}
  nodeTaints: [{key: example.com/spot, effect: NoSchedule}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata: {name: low}
value: -10
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata: {name: normal}
value: 10
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata: {name: high}
value: 100
{{- range $cohort := .}}
---
apiVersion: v1
kind: Namespace
metadata: {name: {{.Name}}}
{{- with .Room}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Cohort
metadata: {name: {{$cohort.Name}}}
spec:
  {{- template "groups" .}}
{{- end}}
{{- range .Queues}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: {{.Name}}}
spec:
  namespaceSelector: {}
  cohortName: {{$cohort.Name}}
  {{- with .Strategy}}
  queueingStrategy: {{.}}
  {{- end}}
  {{- with .Reclaim}}
  preemption: {reclaimWithinCohort: {{.}}}
  {{- end}}
  {{- template "groups" .Offers}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: {{$cohort.Name}}, name: {{.Name}}}
spec: {clusterQueue: {{.Name}}}
{{- end}}
{{- end}}
