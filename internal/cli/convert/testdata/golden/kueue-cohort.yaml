apiVersion: shardfleet.dev/v1alpha1
kind: Cohort
metadata:
  name: farm
spec:
  flavors:
  - name: render
    quota:
      example.com/gpu: "4"
---
apiVersion: shardfleet.dev/v1alpha1
kind: ClusterQueue
metadata:
  name: adverts
spec:
  cohort: farm
  flavors:
  - borrowingLimit:
      example.com/gpu: "10"
    name: render
    nodeLabels:
      example.com/pool: render
    nodeTaints:
    - effect: NoSchedule
      key: example.com/render
    quota:
      example.com/gpu: "0"
  namespaceSelector: {}
  preemption:
    reclaim: Never
  priorities:
  - name: deadline
    value: 500
  queueingStrategy: BestEffortFIFO
  runOn: Hub
  start:
    maxAttempts: 2147483647
  weight: 2
---
apiVersion: shardfleet.dev/v1alpha1
kind: ClusterQueue
metadata:
  name: film
spec:
  cohort: farm
  fairSharing: LocalQueues
  flavors:
  - lendingLimit:
      example.com/gpu: "12"
    name: render
    nodeLabels:
      example.com/pool: render
    nodeTaints:
    - effect: NoSchedule
      key: example.com/render
    quota:
      example.com/gpu: "16"
  namespaceSelector: {}
  preemption:
    reclaim: Any
    withinQueue: LowerOrNewerEqualPriority
  priorities:
  - name: deadline
    value: 500
  queueingStrategy: BestEffortFIFO
  runOn: Hub
  start:
    maxAttempts: 2147483647
  weight: 3
---
apiVersion: shardfleet.dev/v1alpha1
kind: LocalQueue
metadata:
  name: default
  namespace: film
spec:
  clusterQueue: film
  default: true
  weight: 3
