apiVersion: shardfleet.dev/v1alpha1
kind: ClusterQuota
metadata:
  name: virtualization
spec:
  hard:
    pods: "20"
  scopes:
  - NotTerminating
  selector:
    labels:
      matchExpressions:
      - key: tier
        operator: In
        values:
        - gold
        - silver
---
apiVersion: shardfleet.dev/v1alpha1
kind: ClusterQuota
metadata:
  name: vms.compute
spec:
  hard:
    requests.cpu/vmi: "16"
    requests.memory: 64Gi
    services: "5"
  selector:
    labels:
      matchLabels:
        kubernetes.io/metadata.name: vms
