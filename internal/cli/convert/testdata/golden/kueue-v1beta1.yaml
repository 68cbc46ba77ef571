apiVersion: shardfleet.dev/v1alpha1
kind: ClusterQueue
metadata:
  annotations:
    example.com/owner: Données et calcul
  labels:
    team: data
  name: batch
spec:
  flavors:
  - name: spot
    nodeLabels:
      example.com/capacity: spot
    nodeTaints:
    - effect: NoSchedule
      key: example.com/spot
      value: "true"
    quota:
      cpu: "40"
      memory: 160Gi
      pods: "100"
    tolerations:
    - effect: NoSchedule
      key: example.com/spot
      operator: Exists
  - name: on-demand
    quota:
      cpu: 2500m
      memory: 10Gi
      pods: "10"
  namespaceSelector: {}
  preemption:
    reclaim: Never
    withinQueue: LowerPriority
  queueingStrategy: StrictFIFO
  runOn: Hub
  start:
    maxAttempts: 2147483647
---
apiVersion: shardfleet.dev/v1alpha1
kind: LocalQueue
metadata:
  name: main
  namespace: data
spec:
  clusterQueue: batch
