# values.schema.json describes every value, and refuses any other.

shards: 3

image:
  repository: shardfleet
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

resources:
  requests:
    cpu: 250m
    memory: 768Mi
  limits:
    memory: 1536Mi

log:
  level: info
  format: json

origin: ""

workers:
  createNamespaces: true
  checkSecrets: true

exportSecrets:
  enabled: false
  namespaces: []

kubeconfig:
  dir: ""
  allow:
    exec: []
    authProviders: []
    tokenFile: false
    keyFile: false
    caFile: false
    plainHTTP: false
    skipTLSVerify: false

# - {name: cloud-auth, image: example.com/cloud-auth:1.2, directory: /usr/local/bin}
credentialPlugins: []

jobs:
  jobSet: true
  rayJob: true
  trainJob: true
  pyTorchJob: true
  mpiJob: true
  kinds: []

config:
  # - {group: example.com, resources: [logconfigs]}
  types: []
  namespace: shardfleet-system
  dryRun: false

logs:
  enabled: true
  maxStreams: 512
  maxStreamsPerNamespace: 64

webhook:
  certificateSecret: ""

certManager:
  enabled: false
  issuerRef: {}

metrics:
  secure: true
  # - {kind: ServiceAccount, name: prometheus, namespace: monitoring}
  readers: []

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s

prometheusRule:
  enabled: false
  labels: {}

dashboards:
  enabled: false
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

autoscaling:
  enabled: false
  minShards: 2
  maxShards: 8
  targetCPUUtilization: 80

networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []
  egress: []

podDisruptionBudget:
  enabled: true

flowSchema:
  enabled: true

crds:
  install: true

serviceAccount:
  annotations: {}

shutdownDelaySeconds: 5
uninstallTimeoutSeconds: 240

commonLabels: {}
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
extraInitContainers: []
