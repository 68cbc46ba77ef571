# Every option that needs no other project's CRDs.
image: {repository: registry.example.com/shardfleet, digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
imagePullSecrets: [{name: registry}]
log: {level: debug, format: text}
origin: hub-1
workers: {createNamespaces: false, checkSecrets: false}
kubeconfig:
  dir: /kubeconfigs
  allow: {exec: [/tools/login], authProviders: [oidc], tokenFile: true, keyFile: true, caFile: true, plainHTTP: true, skipTLSVerify: true}
credentialPlugins:
- {name: cloud-auth, image: example.com/cloud-auth:1, directory: /usr/local/bin}
- {name: other_auth.v2, image: example.com/other-auth:1, directory: /bin/, imageVolume: true}
jobs:
  jobSet: true
  rayJob: false
  kinds:
  - apiVersion: example.com/v1
    kind: TrainJob
    resource: trainjobs
    suspend: spec.suspend
    managedBy: spec.managedBy
    dispatcher: kueue.x-k8s.io/multikueue
    podSets: [{name: main, template: spec.template}]
    state: {field: status.phase, succeeded: [Done], failed: [Failed, Invalid]}
config:
  types: [{group: example.com, resources: [logconfigs]}, {group: other.example.com}]
  namespace: configs
  dryRun: true
webhook: {certificateSecret: issued}
metrics:
  readers: [{kind: User, name: scraper}]
dashboards: {enabled: true, annotations: {grafana_folder: Shardfleet}}
autoscaling: {enabled: true}
networkPolicy:
  enabled: true
  webhookFrom: [{ipBlock: {cidr: 192.0.2.0/24}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  egress: [{ports: [{port: 443}]}]
serviceAccount: {annotations: {example.com/identity: fleet}}
commonLabels: {example.com/team: platform}
podLabels: {example.com/team: platform, app.kubernetes.io/name: ignored}
podAnnotations: {example.com/note: "1"}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: example.com/system, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: example.com/system, operator: Exists}]}]
extraArgs: [--worker-qps=50]
extraEnv: [{name: GOMEMLIMIT, value: 900MiB}]
extraVolumes: [{name: kubeconfigs, secret: {secretName: kubeconfigs}}]
extraVolumeMounts: [{name: kubeconfigs, mountPath: /kubeconfigs}]
extraInitContainers:
- name: prepare
  image: example.com/prepare:1
  securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
