# Records what the fleet does, and nothing that anyone else does.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
# These bodies are the record of who owned what, and when.
- level: RequestResponse
  userGroups: ["system:serviceaccounts:shardfleet-system"]
  verbs: [create, update, patch, delete]
  resources:
  - {group: shardfleet.dev, resources: [shardmaps]}
  - {group: coordination.k8s.io, resources: [leases]}
# Only its body says in which queue a Workload is, and in which cohort a queue.
- level: Request
  userGroups: ["system:serviceaccounts:shardfleet-system"]
  verbs: [update]
  resources:
  - {group: shardfleet.dev, resources: [queuedworkloads, clusterqueues/status]}
- level: Metadata
  userGroups: ["system:serviceaccounts:shardfleet-system"]
