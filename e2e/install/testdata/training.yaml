apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data: {epochs: "12"}
---
apiVersion: v1
kind: Secret
metadata:
  name: dataset
  labels: {shardfleet.dev/export: "true"}
stringData: {key: open-sesame}
---
apiVersion: v1
kind: Service
metadata:
  name: ranks
spec:
  clusterIP: None
  selector: {batch.kubernetes.io/job-name: training}
---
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
      subdomain: ranks
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: main
        image: SHELL_IMAGE
        imagePullPolicy: IfNotPresent
        command: [busybox, sh, -c]
        args:
        - |
          echo "rank $JOB_COMPLETION_INDEX starts $(busybox cat /settings/epochs) epochs with $KEY"
          until busybox grep -q finish /pod/annotations; do busybox sleep 1; done
          echo "rank $JOB_COMPLETION_INDEX is done"
        env:
        - {name: KEY, valueFrom: {secretKeyRef: {name: dataset, key: key}}}
        resources: {requests: {cpu: 5m}}
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        volumeMounts:
        - {name: pod, mountPath: /pod}
        - {name: settings, mountPath: /settings}
      volumes:
      - {name: settings, configMap: {name: settings}}
      - name: pod
        downwardAPI: {items: [{path: annotations, fieldRef: {fieldPath: metadata.annotations}}]}
