apiVersion: batch/v1
kind: Job
metadata:
  name: training
  labels: {shardfleet.dev/queue: shardfleet-test}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: main
        image: SHELL_IMAGE
        imagePullPolicy: IfNotPresent
        command: [busybox, sh, -c]
        args:
        - |
          echo "rank $JOB_COMPLETION_INDEX starts"
          until busybox grep -q finish /pod/annotations; do busybox sleep 1; done
          echo "rank $JOB_COMPLETION_INDEX is done"
        resources: {requests: {cpu: 5m}}
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        volumeMounts:
        - {name: pod, mountPath: /pod}
      volumes:
      - name: pod
        downwardAPI: {items: [{path: annotations, fieldRef: {fieldPath: metadata.annotations}}]}
