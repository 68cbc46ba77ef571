# Kueue's queue for GPU Jobs on one cluster. With Topology, it places pods on nodes.
{{- if .Topology}}
apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata: {name: nodes}
spec:
  levels: [{nodeLabel: kubernetes.io/hostname}]
---
{{- end}}
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: gpus}
{{- if .Topology}}
spec:
  nodeLabels: {example.com/pool: gpus}
  topologyName: nodes
{{- end}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: gpus}
spec:
  namespaceSelector: {}
  queueingStrategy: {{.Strategy}}
  preemption: {withinClusterQueue: LowerPriority}
  resourceGroups:
  - coveredResources: [cpu, memory, nvidia.com/gpu]
    flavors:
    - name: gpus
      resources:
      - {name: cpu, nominalQuota: 1M}
      - {name: memory, nominalQuota: 1Pi}
      - {name: nvidia.com/gpu, nominalQuota: {{.GPUs}}}
  {{- if not .Worker}}
  admissionChecksStrategy: {admissionChecks: [{name: multikueue}]}
  {{- end}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: {{.Namespace}}, name: gpus}
spec: {clusterQueue: gpus}
