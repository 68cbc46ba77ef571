# A driver and two workers. It needs the JobSet operator.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: sweep
  namespace: team-a-dev
  labels:
    shardfleet.dev/queue: main
spec:
  replicatedJobs:
  - name: driver
    template: &job
      spec:
        completionMode: Indexed
        backoffLimit: 0
        template:
          spec:
            restartPolicy: Never
            containers:
            - name: work
              image: busybox:1.37
              command: [sh, -c, "echo hello from $HOSTNAME; sleep 3"]
              resources:
                requests: {cpu: 500m, memory: 256Mi}
  - name: workers
    replicas: 2
    template: *job
