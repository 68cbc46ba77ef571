# Kueue's configuration, with no limit on its hub client and only the parts that plain Jobs need.
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
namespace: shardfleet-system
health: {healthProbeBindAddress: "{{.Probes}}"}
metrics: {bindAddress: "0", localQueueMetrics: {enable: false}}
webhook: {host: 127.0.0.1, port: {{.WebhookPort}}, certDir: /etc/kueue/metrics/certs}
internalCertManagement: {enable: false}
leaderElection:
  leaderElect: true
  resourceName: kueue
  resourceNamespace: shardfleet-system
  {{- with .LeaseDuration}}
  leaseDuration: {{.}}
  renewDeadline: 6s
  retryPeriod: 1s
  {{- end}}
clientConnection: {qps: -1, burst: 10000}
controller:
  groupKindConcurrency: {Job.batch: 16, Workload.kueue.x-k8s.io: 16, LocalQueue.kueue.x-k8s.io: 1, ClusterQueue.kueue.x-k8s.io: 1}
integrations: {frameworks: [batch/job]}
featureGates: {VisibilityOnDemand: false}
