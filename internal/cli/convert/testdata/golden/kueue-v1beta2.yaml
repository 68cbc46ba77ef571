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
kind: ClusterQueue
metadata:
  name: research
spec:
  flavors:
  - clusterSelector:
      matchLabels:
        worker-set.shardfleet.dev/europe: "true"
    name: standard
    quota:
      cpu: "34"
      memory: 172Gi
  - clusterSelector:
      matchLabels:
        worker-set.shardfleet.dev/europe: "true"
    name: standard-a100
    nodeLabels:
      example.com/gpu: a100
    quota:
      cpu: "33"
      memory: 170Gi
      nvidia.com/gpu: "8"
  - clusterSelector:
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
  namespaceSelector:
    matchLabels:
      faculty: science
  preemption:
    withinQueue: LowerPriority
  runOn: Workers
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
  runOn: Hub
---
apiVersion: shardfleet.dev/v1alpha1
kind: LocalQueue
metadata:
  name: default
  namespace: physics
spec:
  clusterQueue: research
