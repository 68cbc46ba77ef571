# One cluster, as kept in git. Nothing here is lost.
apiVersion: kueue.x-k8s.io/v1beta1
kind: ResourceFlavor
metadata:
  name: on-demand
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: ResourceFlavor
metadata:
  name: spot
spec:
  nodeLabels:
    example.com/capacity: spot
  nodeTaints:
  - {key: example.com/spot, value: "true", effect: NoSchedule}
  tolerations:
  - {key: example.com/spot, operator: Exists, effect: NoSchedule}
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: ClusterQueue
metadata:
  name: batch
  labels:
    team: data
  annotations:
    example.com/owner: Données et calcul
spec:
  namespaceSelector: {}
  queueingStrategy: StrictFIFO
  preemption:
    withinClusterQueue: LowerPriority
  resourceGroups:
  - coveredResources: [cpu, memory, pods]
    flavors:
    - name: spot
      resources:
      - {name: cpu, nominalQuota: 40}
      - {name: memory, nominalQuota: 160Gi}
      - {name: pods, nominalQuota: 100}
    - name: on-demand
      resources:
      - {name: cpu, nominalQuota: 2.5}
      - {name: memory, nominalQuota: 10Gi}
      - {name: pods, nominalQuota: 10}
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: LocalQueue
metadata:
  name: main
  namespace: data
spec:
  clusterQueue: batch
