apiVersion: shardfleet.dev/v1alpha1
kind: ClusterQuota
metadata:
  name: data.compute
spec:
  hard:
    hugepages-2Mi: 1Gi
    limits.memory: 64Gi
    pods: "2"
    requests.cpu: "20"
  selector:
    labels:
      matchLabels:
        kubernetes.io/metadata.name: data
---
apiVersion: shardfleet.dev/v1alpha1
kind: ClusterQuota
metadata:
  name: physics.compute
spec:
  hard:
    cpu: 500m
  scopeSelector:
    matchExpressions:
    - operator: In
      scopeName: PriorityClass
      values:
      - high
  selector:
    labels:
      matchLabels:
        kubernetes.io/metadata.name: physics
---
apiVersion: shardfleet.dev/v1alpha1
kind: ClusterQuota
metadata:
  name: physics.objects
spec:
  hard:
    count/jobs.batch: "50"
    fast.storageclass.storage.k8s.io/requests.storage: 1Ti
  selector:
    labels:
      matchLabels:
        kubernetes.io/metadata.name: physics
