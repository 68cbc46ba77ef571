apiVersion: shardfleet.dev/v1alpha1
kind: ClusterQuota
metadata:
  name: everyone
spec:
  hard:
    requests.nvidia.com/gpu: "64"
  selector:
    labels:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: Exists
---
apiVersion: shardfleet.dev/v1alpha1
kind: ClusterQuota
metadata:
  name: for-requester
spec:
  hard:
    pods: "10"
    secrets: "20"
  selector:
    annotations:
      openshift.io/requester: developer
