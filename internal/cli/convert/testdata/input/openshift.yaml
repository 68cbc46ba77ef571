apiVersion: quota.openshift.io/v1
kind: ClusterResourceQuota
metadata: {name: for-requester}
spec:
  selector:
    annotations: {openshift.io/requester: developer}
    labels: null
  quota:
    hard: {pods: "10", secrets: "20"}
---
apiVersion: quota.openshift.io/v1
kind: ClusterResourceQuota
metadata: {name: everyone}
spec:
  selector:
    labels: {}
  quota:
    hard: {requests.nvidia.com/gpu: "64"}
