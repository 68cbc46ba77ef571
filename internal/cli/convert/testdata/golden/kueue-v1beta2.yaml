apiVersion: shardfleet.dev/v1alpha1
kind: RemoteCluster
metadata:
  labels:
    worker-set.shardfleet.dev/europe: "true"
  name: oslo
spec:
  kubeConfig:
    path: /etc/workers/oslo
---
apiVersion: shardfleet.dev/v1alpha1
kind: RemoteCluster
metadata:
  labels:
    worker-set.shardfleet.dev/europe: "true"
  name: paris
spec:
  kubeConfig:
    secretName: paris-kubeconfig
---
apiVersion: shardfleet.dev/v1alpha1
kind: RemoteCluster
metadata:
  name: tokyo
spec: {}
---
apiVersion: shardfleet.dev/v1alpha1
kind: Cohort
metadata:
  name: university
---
apiVersion: shardfleet.dev/v1alpha1
kind: ClusterQueue
metadata:
  name: research
spec:
  cohort: university
  flavors:
  - borrowingLimit:
      cpu: 6668m
    clusterSelector:
      matchLabels:
        worker-set.shardfleet.dev/europe: "true"
    name: standard
    quota:
      cpu: "34"
      memory: 172Gi
  - borrowingLimit:
      cpu: 6666m
    clusterSelector:
      matchLabels:
        worker-set.shardfleet.dev/europe: "true"
    name: standard-a100
    nodeLabels:
      example.com/gpu: a100
    nodeTaints:
    - effect: NoSchedule
      key: example.com/reserved
    quota:
      cpu: "33"
      memory: 170Gi
      nvidia.com/gpu: "8"
  - borrowingLimit:
      cpu: 6666m
    clusterSelector:
      matchLabels:
        worker-set.shardfleet.dev/europe: "true"
    name: standard-t4-16gb
    nodeLabels:
      example.com/gpu: t4
    quota:
      cpu: "33"
      memory: 170Gi
      nvidia.com/gpu: "32"
    tolerations:
    - effect: NoExecute
      key: example.com/draining
      operator: Exists
      tolerationSeconds: 60
  lostWorker:
    policy: Requeue
  namespaceSelector:
    matchLabels:
      faculty: science
  preemption:
    reclaim: Any
    withinQueue: LowerOrNewerEqualPriority
  priorities:
  - name: urgent
    value: 1000
  queueingStrategy: BestEffortFIFO
  runOn: Workers
  start:
    maxAttempts: 2147483647
---
apiVersion: shardfleet.dev/v1alpha1
kind: ClusterQueue
metadata:
  name: unfunded
spec:
  flavors:
  - name: default
    quota:
      cpu: "0"
      memory: "0"
  namespaceSelector: {}
  preemption:
    reclaim: Never
  priorities:
  - name: urgent
    value: 1000
  queueingStrategy: BestEffortFIFO
  runOn: Hub
  start:
    maxAttempts: 2147483647
---
apiVersion: shardfleet.dev/v1alpha1
kind: LocalQueue
metadata:
  name: default
  namespace: physics
spec:
  clusterQueue: research
  default: true
