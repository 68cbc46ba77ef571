# Two ranks add up a tensor. It needs Kubeflow's training-operator.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: all-reduce
  namespace: team-a-dev
  labels:
    shardfleet.dev/queue: main
spec:
  pytorchReplicaSpecs:
    Master: &rank
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
          - name: pytorch
            image: pytorch/pytorch:2.13.0-cuda13.0-cudnn9-runtime
            command:
            - python
            - -c
            - import torch, torch.distributed as d; d.init_process_group("gloo"); t = torch.ones(1); d.all_reduce(t); print(t)
            resources:
              requests: {cpu: 1, memory: 1Gi}
    Worker: *rank
