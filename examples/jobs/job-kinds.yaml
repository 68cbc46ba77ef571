# For --job-kinds-file. docs/jobs/kinds.md describes the fields, and the rights that a kind needs.
kinds:
- apiVersion: kubeflow.org/v1
  kind: TFJob
  resource: tfjobs
  suspend: spec.runPolicy.suspend
  managedBy: spec.runPolicy.managedBy
  ownController: kubeflow.org/training-operator
  # The operator's webhook accepts no other.
  dispatcher: kueue.x-k8s.io/multikueue
  ttl: spec.runPolicy.ttlSecondsAfterFinished
  podSets:
  - each: spec.tfReplicaSpecs
    template: template
    replicas: replicas
  conditions:
    succeeded: Succeeded
    failed: Failed
    ready: Running
    suspended: Suspended
