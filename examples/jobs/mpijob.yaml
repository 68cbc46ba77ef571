# A launcher and two workers compute pi. It needs Kubeflow's mpi-operator.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: pi
  namespace: team-a-dev
  labels:
    shardfleet.dev/queue: main
spec:
  sshAuthMountPath: /home/mpiuser/.ssh
  runPolicy: {cleanPodPolicy: Running, backoffLimit: 0}
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
          - name: launcher
            image: mpioperator/mpi-pi:openmpi
            securityContext: {runAsUser: 1000}
            command: [sh, -c, "until mpirun -n 2 /home/mpiuser/pi; do sleep 2; done"]
            resources:
              requests: {cpu: 500m, memory: 256Mi}
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: worker
            image: mpioperator/mpi-pi:openmpi
            securityContext: {runAsUser: 1000}
            command: [/usr/sbin/sshd, -De, -f, /home/mpiuser/.sshd_config]
            resources:
              requests: {cpu: 1, memory: 256Mi}
