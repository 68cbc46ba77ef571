apiVersion: shardfleet.dev/v1alpha1
kind: RemoteCluster
metadata:
  name: cloud
spec:
  kubeConfig:
    secretName: cloud
  virtualNode:
    excludedLabelsRegexp: ^example\.com/cluster=
---
apiVersion: shardfleet.dev/v1alpha1
kind: RemoteCluster
metadata:
  name: physics.cloud
spec:
  kubeConfig:
    secretName: physics.cloud
  virtualNode: {}
