# Records what the operator does. The bodies say who owned what, and when.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
- level: RequestResponse
  userGroups: ["system:serviceaccounts:jobset-system"]
  verbs: [create, update, patch, delete]
  resources:
  - {group: shardfleet.dev, resources: [shardmaps]}
  - {group: coordination.k8s.io, resources: [leases]}
- level: Metadata
  userGroups: ["system:serviceaccounts:jobset-system"]
