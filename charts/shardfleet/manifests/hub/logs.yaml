# Tenants read logs through this. While an APIService does not answer, no namespace can be deleted, so it is
# installed with no Service. The fleet fills that in once the API server can reach its replicas.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.logs.shardfleet.dev
spec:
  group: logs.shardfleet.dev
  version: v1alpha1
  groupPriorityMinimum: 100
  versionPriority: 100
