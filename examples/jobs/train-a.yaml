# A Job of team a that holds 4 GPUs of ../cohort.yaml until it is deleted.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: train-
  namespace: team-a-dev
  labels:
    shardfleet.dev/queue: gpus
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: python:3.13
        command: [sleep, infinity]
        resources:
          requests: {cpu: "1", memory: 1Gi}
          limits: {nvidia.com/gpu: "4"}
