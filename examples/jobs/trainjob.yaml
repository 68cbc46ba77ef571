# Two nodes add up a tensor. It needs Kubeflow Trainer, and training-runtime.yaml.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: all-reduce
  namespace: team-a-dev
  labels:
    shardfleet.dev/queue: main
spec:
  runtimeRef: {name: torch-example}
  trainer:
    numNodes: 2
    resourcesPerNode:
      requests: {cpu: 1}
    command:
    - torchrun
    - --no-python
    - python
    - -c
    - import torch, torch.distributed as d; d.init_process_group("gloo"); t = torch.ones(1); d.all_reduce(t); print(t)
