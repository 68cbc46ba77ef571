apiVersion: multicluster.admiralty.io/v1alpha1
kind: ClusterTarget
metadata: {name: cloud}
spec:
  kubeconfigSecret: {namespace: admiralty, name: cloud-credentials}
  excludedLabelsRegexp: ^example\.com/cluster=
---
apiVersion: multicluster.admiralty.io/v1alpha1
kind: Target
metadata: {name: cloud, namespace: physics}
spec:
  kubeconfigSecret: {name: burst, key: value, context: burst-admin}
---
apiVersion: multicluster.admiralty.io/v1alpha1
kind: ClusterTarget
metadata: {name: here}
spec: {self: true}
---
apiVersion: v1
kind: Secret
metadata: {name: cloud-credentials, namespace: admiralty}
stringData: {config: "token: not-to-be-printed"}
