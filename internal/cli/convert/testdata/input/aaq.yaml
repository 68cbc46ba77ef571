apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata: {name: compute, namespace: vms}
spec:
  hard:
    requests.cpu/vmi: "16"
    requests.memory: 64Gi
    services: "5"
    disks: "3"
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute-non-schedulable-resources-managed-rq-x, namespace: vms}
spec:
  hard: {services: "5"}
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareClusterResourceQuota
metadata: {name: virtualization}
spec:
  selector:
    annotations: null
    labels:
      matchExpressions:
      - {key: tier, operator: In, values: [gold, silver]}
  quota:
    hard: {pods: "20"}
    scopes: [NotTerminating]
