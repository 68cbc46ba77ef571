# A Job of a configured kind. It needs Kubeflow's training-operator, and job-kinds.yaml.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: greet
  namespace: team-a-dev
  labels:
    shardfleet.dev/queue: main
spec:
  tfReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: Never
      template:
        spec:
          containers:
          - name: tensorflow
            image: busybox:1.37
            command: [sh, -c, "echo $TF_CONFIG; sleep 3"]
            resources:
              requests: {cpu: 500m, memory: 256Mi}
