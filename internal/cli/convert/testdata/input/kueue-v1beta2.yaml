apiVersion: v1
items:
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ClusterQueue
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"kueue.x-k8s.io/v1beta2","kind":"ClusterQueue"}
    creationTimestamp: "2026-03-01T08:00:00Z"
    finalizers:
    - kueue.x-k8s.io/resource-in-use
    generation: 3
    labels:
      app.kubernetes.io/managed-by: Helm
    name: research
    resourceVersion: "81231"
    uid: 0c1f6f0e-52a4-4a0b-9c57-0d6f1f6f2a10
  spec:
    admissionChecksStrategy:
      admissionChecks:
      - name: to-europe
    cohortName: university
    fairSharing:
      weight: "1"
    flavorFungibility:
      whenCanBorrow: MayStopSearch
      whenCanPreempt: TryNextFlavor
    namespaceSelector:
      matchLabels:
        faculty: science
    preemption:
      borrowWithinCohort:
        policy: Never
      reclaimWithinCohort: Any
      withinClusterQueue: LowerOrNewerEqualPriority
    queueingStrategy: BestEffortFIFO
    resourceGroups:
    - coveredResources:
      - cpu
      - memory
      flavors:
      - name: standard
        resources:
        - borrowingLimit: "20"
          name: cpu
          nominalQuota: "100"
        - name: memory
          nominalQuota: 512Gi
    - coveredResources:
      - nvidia.com/gpu
      flavors:
      - name: a100
        resources:
        - name: nvidia.com/gpu
          nominalQuota: "8"
      - name: t4.16gb
        resources:
        - name: nvidia.com/gpu
          nominalQuota: "32"
    stopPolicy: None
  status:
    admittedWorkloads: 2
    conditions:
    - {type: Active, status: "True", reason: Ready}
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ClusterQueue
  metadata:
    name: unfunded
  spec:
    namespaceSelector: {}
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: LocalQueue
  metadata:
    name: default
    namespace: physics
  spec:
    clusterQueue: research
    fairSharing:
      weight: "2"
    stopPolicy: None
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ResourceFlavor
  metadata:
    name: standard
  spec: {}
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ResourceFlavor
  metadata:
    name: a100
  spec:
    nodeLabels:
      example.com/gpu: a100
    nodeTaints:
    - effect: NoSchedule
      key: example.com/reserved
    topologyName: racks
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ResourceFlavor
  metadata:
    name: t4.16gb
  spec:
    nodeLabels:
      example.com/gpu: t4
    tolerations:
    - effect: NoExecute
      key: example.com/draining
      operator: Exists
      tolerationSeconds: 60
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: AdmissionCheck
  metadata:
    name: to-europe
  spec:
    controllerName: kueue.x-k8s.io/multikueue
    parameters:
      apiGroup: kueue.x-k8s.io
      kind: MultiKueueConfig
      name: europe
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: MultiKueueConfig
  metadata:
    name: europe
  spec:
    clusters:
    - paris
    - oslo
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: MultiKueueCluster
  metadata:
    name: paris
  spec:
    clusterSource:
      kubeConfig:
        location: paris-kubeconfig
        locationType: Secret
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: MultiKueueCluster
  metadata:
    name: oslo
  spec:
    clusterSource:
      kubeConfig:
        location: /etc/workers/oslo
        locationType: Path
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: MultiKueueCluster
  metadata:
    name: tokyo
  spec:
    clusterSource:
      clusterProfileRef:
        name: tokyo
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: WorkloadPriorityClass
  metadata:
    name: urgent
  value: 1000
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: Cohort
  metadata:
    name: university
kind: List
metadata:
  resourceVersion: ""
