# Two studios that share a render farm. Nothing here is lost.
apiVersion: v1
kind: Namespace
metadata:
  name: film
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata:
  name: deadline
value: 500
description: Shots that are due this week.
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: render
spec:
  nodeLabels:
    example.com/pool: render
  nodeTaints:
  - {key: example.com/render, effect: NoSchedule}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Cohort
metadata:
  name: farm
spec:
  resourceGroups:
  - coveredResources: [example.com/gpu]
    flavors:
    - name: render
      resources:
      - {name: example.com/gpu, nominalQuota: 4}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: film
spec:
  namespaceSelector: {}
  cohortName: farm
  fairSharing:
    weight: 1.5
  admissionScope:
    admissionMode: UsageBasedAdmissionFairSharing
  preemption:
    reclaimWithinCohort: Any
    withinClusterQueue: LowerOrNewerEqualPriority
  resourceGroups:
  - coveredResources: [example.com/gpu]
    flavors:
    - name: render
      resources:
      - {name: example.com/gpu, nominalQuota: 16, lendingLimit: 12}
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: ClusterQueue
metadata:
  name: adverts
spec:
  namespaceSelector: {}
  cohort: farm
  resourceGroups:
  - coveredResources: [example.com/gpu]
    flavors:
    - name: render
      resources:
      - {name: example.com/gpu, nominalQuota: 0, borrowingLimit: 10}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: default
  namespace: film
spec:
  clusterQueue: film
  fairSharing:
    weight: 3
