# Two teams share 24 GPUs on the workers. Each is guaranteed its quota, and borrows what the other leaves idle.
apiVersion: shardfleet.dev/v1alpha1
kind: ClusterQueue
metadata:
  name: team-a
spec:
  cohort: gpus
  namespaceSelector:
    matchLabels: {team: a}
  flavors:
  - name: gpu
    quota: {nvidia.com/gpu: "16"}
---
apiVersion: shardfleet.dev/v1alpha1
kind: ClusterQueue
metadata:
  name: team-b
spec:
  cohort: gpus
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: team-b-training}
  flavors:
  - name: gpu
    quota: {nvidia.com/gpu: "8"}
---
apiVersion: shardfleet.dev/v1alpha1
kind: LocalQueue
metadata:
  name: gpus
  namespace: team-a-dev
spec:
  clusterQueue: team-a
---
apiVersion: shardfleet.dev/v1alpha1
kind: LocalQueue
metadata:
  name: gpus
  namespace: team-b-training
spec:
  clusterQueue: team-b
