# The queues of Kueue's scheduler benchmark. Each has a namespace of its name.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: default}
{{- range .}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: {{.Name}}}
spec:
  cohortName: {{.Cohort}}
  namespaceSelector: {}
  preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}
  resourceGroups:
  - coveredResources: [cpu]
    flavors:
    - name: default
      resources:
      - {name: cpu, nominalQuota: {{.Quota}}, borrowingLimit: {{.BorrowingLimit}}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: {{.Name}}, name: main}
spec: {clusterQueue: {{.Name}}}
{{- end}}
