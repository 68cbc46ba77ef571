# What KWOK does in place of a kubelet. Nodes are made ready and stay so.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: start-node
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
    - {key: .status.conditions, operator: DoesNotExist}
  next:
    statusTemplate: |
      conditions:
      - {type: Ready, status: "True", reason: KubeletReady, lastTransitionTime: {{ Now | Quote }}}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: start-pod
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Pending]}
    - {key: '.spec.activeDeadlineSeconds | tostring', operator: NotIn, values: ["1"]}
  next:
    statusTemplate: |
      phase: Running
      startTime: {{ Now | Quote }}
      conditions:
      - {type: Initialized, status: "True", lastTransitionTime: {{ Now | Quote }}}
      - {type: ContainersReady, status: "True", lastTransitionTime: {{ Now | Quote }}}
      - {type: Ready, status: "True", lastTransitionTime: {{ Now | Quote }}}
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        ready: true
        restartCount: 0
        state: {running: {startedAt: {{ Now | Quote }}}}
      {{ end }}
---
# A pod runs for ever, unless an annotation such as `e2e.shardfleet.dev/run-for: 30s` says when it succeeds.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: finish-pod
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Running]}
    - {key: '.spec.activeDeadlineSeconds | tostring', operator: NotIn, values: ["1"]}
    - {key: '.metadata.annotations["e2e.shardfleet.dev/run-for"]', operator: Exists}
    - {key: '.metadata.annotations["e2e.shardfleet.dev/fail-after"]', operator: DoesNotExist}
  delay:
    durationFrom:
      expressionFrom: '.metadata.annotations["e2e.shardfleet.dev/run-for"]'
  next:
    statusTemplate: |
      phase: Succeeded
      conditions:
      - {type: ContainersReady, status: "False", reason: PodCompleted, lastTransitionTime: {{ Now | Quote }}}
      - {type: Ready, status: "False", reason: PodCompleted, lastTransitionTime: {{ Now | Quote }}}
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        ready: false
        restartCount: 0
        state: {terminated: {exitCode: 0, reason: Completed, finishedAt: {{ Now | Quote }}}}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: fail-pod
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Running]}
    - {key: '.spec.activeDeadlineSeconds | tostring', operator: NotIn, values: ["1"]}
    - {key: '.metadata.annotations["e2e.shardfleet.dev/fail-after"]', operator: Exists}
  delay:
    durationFrom:
      expressionFrom: '.metadata.annotations["e2e.shardfleet.dev/fail-after"]'
  next:
    statusTemplate: |
      phase: Failed
      conditions:
      - {type: ContainersReady, status: "False", reason: PodFailed, lastTransitionTime: {{ Now | Quote }}}
      - {type: Ready, status: "False", reason: PodFailed, lastTransitionTime: {{ Now | Quote }}}
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        ready: false
        restartCount: 0
        state: {terminated: {exitCode: 1, reason: Error, finishedAt: {{ Now | Quote }}}}
      {{ end }}
---
# The shortest deadline is how a controller stops a pod and keeps its logs. Longer ones are not played.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: expire-pod
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Pending, Running]}
    - {key: '.spec.activeDeadlineSeconds | tostring', operator: In, values: ["1"]}
  next:
    statusTemplate: |
      phase: Failed
      reason: DeadlineExceeded
      conditions:
      - {type: ContainersReady, status: "False", reason: PodFailed, lastTransitionTime: {{ Now | Quote }}}
      - {type: Ready, status: "False", reason: PodFailed, lastTransitionTime: {{ Now | Quote }}}
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        ready: false
        restartCount: 0
        state: {terminated: {exitCode: 143, reason: Error, finishedAt: {{ Now | Quote }}}}
      {{ end }}
---
# As a kubelet does, give a deleted pod its last phase before removing it: the Job controller may wait for that.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: stop-pod
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: Exists}
    - {key: .status.phase, operator: In, values: [Pending, Running]}
  delay:
    durationMilliseconds: 0
    durationFrom:
      expressionFrom: '.metadata.annotations["e2e.shardfleet.dev/linger-for"]'
  next:
    statusTemplate: |
      phase: Failed
      conditions:
      - {type: ContainersReady, status: "False", reason: PodFailed, lastTransitionTime: {{ Now | Quote }}}
      - {type: Ready, status: "False", reason: PodFailed, lastTransitionTime: {{ Now | Quote }}}
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        ready: false
        restartCount: 0
        state: {terminated: {exitCode: 143, reason: Error, finishedAt: {{ Now | Quote }}}}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: remove-pod
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: Exists}
    - {key: .status.phase, operator: In, values: [Succeeded, Failed]}
  next:
    delete: true
