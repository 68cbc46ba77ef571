# Alerts on workers and quotas, whose series move between replicas.
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
- name: a worker is lost, stays so while its key moves, and comes back
  interval: 1m
  input_series:
  - {series: 'shardfleet_worker_active{job="shardfleet", namespace="fleet", pod="a", cluster="w1"}', values: 1 0x8 stale}
  - {series: 'shardfleet_worker_active{job="shardfleet", namespace="fleet", pod="b", cluster="w1"}', values: _x11 0x3 1x3}
  alert_rule_test:
  - {eval_time: 4m, alertname: ShardfleetWorkerLost}
  - eval_time: 6m
    alertname: ShardfleetWorkerLost
    exp_alerts: &lost
    - exp_labels: {severity: warning, namespace: fleet, cluster: w1}
      exp_annotations:
        summary: The fleet has no connection to a worker.
        description: Worker w1 is not Active. It gets no new Jobs, and the state of those on it is unknown.
        runbook: docs/admin/runbooks.md#shardfleetworkerlost
  - {eval_time: 10m, alertname: ShardfleetWorkerLost, exp_alerts: *lost}
  - {eval_time: 12m, alertname: ShardfleetWorkerLost, exp_alerts: *lost}
  - {eval_time: 15m, alertname: ShardfleetWorkerLost}

- name: two replicas report each worker, and one connection is enough
  interval: 1m
  input_series:
  - {series: 'shardfleet_worker_active{job="shardfleet", namespace="fleet", pod="a", cluster="w1"}', values: 0x10}
  - {series: 'shardfleet_worker_active{job="shardfleet", namespace="fleet", pod="b", cluster="w1"}', values: 0x10}
  - {series: 'shardfleet_worker_active{job="shardfleet", namespace="fleet", pod="a", cluster="w2"}', values: 1x10}
  - {series: 'shardfleet_worker_active{job="shardfleet", namespace="fleet", pod="b", cluster="w2"}', values: 0x10}
  alert_rule_test:
  - {eval_time: 10m, alertname: ShardfleetWorkerLost, exp_alerts: *lost}

- name: a former owner that is cut off from the hub neither hides nor raises an alert
  interval: 1m
  input_series:
  - {series: 'shardfleet_lease_valid{job="shardfleet", namespace="fleet", pod="a"}', values: 0x15}
  - {series: 'shardfleet_lease_valid{job="shardfleet", namespace="fleet", pod="b"}', values: 1x15}
  - {series: 'shardfleet_worker_active{job="shardfleet", namespace="fleet", pod="a", cluster="w1"}', values: 1x15}
  - {series: 'shardfleet_worker_active{job="shardfleet", namespace="fleet", pod="b", cluster="w1"}', values: 0x15}
  - {series: 'shardfleet_quota_enforced{job="shardfleet", namespace="fleet", pod="a", quota="team-a"}', values: 1x15}
  - {series: 'shardfleet_quota_enforced{job="shardfleet", namespace="fleet", pod="b", quota="team-a"}', values: 0x15}
  - {series: 'shardfleet_worker_token_renewal_failing{job="shardfleet", namespace="fleet", pod="a", cluster="w1"}', values: 1x15}
  - {series: 'shardfleet_worker_token_renewal_failing{job="shardfleet", namespace="fleet", pod="b", cluster="w1"}', values: 0x15}
  alert_rule_test:
  - {eval_time: 15m, alertname: ShardfleetWorkerLost, exp_alerts: *lost}
  - {eval_time: 15m, alertname: ShardfleetWorkerTokenRenewalFailing}
  - eval_time: 15m
    alertname: ShardfleetQuotaNotEnforced
    exp_alerts: &unenforced
    - exp_labels: {severity: warning, namespace: fleet, quota: team-a}
      exp_annotations:
        summary: A quota is not enforced.
        description: ClusterQuota team-a is not Enforced. Its limits may be passed, or its pods may wait although there is room.
        runbook: docs/admin/runbooks.md#shardfleetquotanotenforced

- name: one quota is never enforced, one keeps gaining namespaces, and one is set to Audit
  interval: 1m
  input_series:
  - {series: 'shardfleet_quota_enforced{job="shardfleet", namespace="fleet", pod="a", quota="team-a"}', values: 0x4 stale}
  - {series: 'shardfleet_quota_enforced{job="shardfleet", namespace="fleet", pod="b", quota="team-a"}', values: _x4 0x8}
  - {series: 'shardfleet_quota_enforced{job="shardfleet", namespace="fleet", pod="a", quota="growing"}', values: 0 0 0 1 0 0 0 1 0 0 0 1 0}
  - {series: 'shardfleet_quota_enforced{job="shardfleet", namespace="fleet", pod="a", quota="audited"}', values: 0x3 stale}
  alert_rule_test:
  - {eval_time: 7m, alertname: ShardfleetQuotaNotEnforced}
  - {eval_time: 12m, alertname: ShardfleetQuotaNotEnforced, exp_alerts: *unenforced}

- name: a token that ends after three hours cannot be renewed
  interval: 1m
  input_series:
  - {series: 'shardfleet_worker_token_expiration_timestamp_seconds{job="shardfleet", namespace="fleet", pod="a", cluster="w1"}', values: 10800x20 stale}
  - {series: 'shardfleet_worker_token_expiration_timestamp_seconds{job="shardfleet", namespace="fleet", pod="b", cluster="w1"}', values: _x20 10800x170}
  - {series: 'shardfleet_worker_token_renewal_failing{job="shardfleet", namespace="fleet", pod="a", cluster="w1"}', values: 1x20 stale}
  # The next owner has not tried yet.
  - {series: 'shardfleet_worker_token_renewal_failing{job="shardfleet", namespace="fleet", pod="b", cluster="w1"}', values: _x20 0 0 1x168}
  alert_rule_test:
  - {eval_time: 9m, alertname: ShardfleetWorkerTokenRenewalFailing}
  - eval_time: 22m
    alertname: ShardfleetWorkerTokenRenewalFailing
    exp_alerts:
    - exp_labels: {severity: warning, namespace: fleet, cluster: w1}
      exp_annotations:
        summary: A worker's token cannot be renewed.
        description: The fleet cannot renew its token for worker w1, and will lose the worker when that expires.
        runbook: docs/admin/runbooks.md#shardfleetworkertokenrenewalfailing
  - {eval_time: 60m, alertname: ShardfleetWorkerTokenExpiring}
  - eval_time: 90m
    alertname: ShardfleetWorkerTokenExpiring
    exp_alerts:
    - exp_labels: {severity: critical, namespace: fleet, cluster: w1}
      exp_annotations:
        summary: A worker's token is running out and cannot be renewed.
        description: The token for worker w1 expires in 1h 30m 0s.
        runbook: docs/admin/runbooks.md#shardfleetworkertokenexpiring
  - eval_time: 185m
    alertname: ShardfleetWorkerTokenExpiring
    exp_alerts:
    - exp_labels: {severity: critical, namespace: fleet, cluster: w1}
      exp_annotations:
        summary: A worker's token is running out and cannot be renewed.
        description: The token for worker w1 has expired.
        runbook: docs/admin/runbooks.md#shardfleetworkertokenexpiring

- name: a short token is renewed, after one failure
  interval: 1m
  input_series:
  - {series: 'shardfleet_worker_token_expiration_timestamp_seconds{job="shardfleet", namespace="fleet", pod="a", cluster="w1"}', values: 1200x10 1860x9}
  - {series: 'shardfleet_worker_token_renewal_failing{job="shardfleet", namespace="fleet", pod="a", cluster="w1"}', values: 0x9 1 0x9}
  alert_rule_test:
  - {eval_time: 12m, alertname: ShardfleetWorkerTokenExpiring}
  - {eval_time: 20m, alertname: ShardfleetWorkerTokenExpiring}
  - {eval_time: 20m, alertname: ShardfleetWorkerTokenRenewalFailing}

- name: the brake lifts by itself on one worker, and holds on another
  interval: 1m
  input_series:
  - {series: 'shardfleet_worker_collection_braked{job="shardfleet", namespace="fleet", pod="a", cluster="w1"}', values: 1 0x10}
  - {series: 'shardfleet_worker_collection_braked{job="shardfleet", namespace="fleet", pod="a", cluster="w2"}', values: 1x11}
  alert_rule_test:
  - {eval_time: 4m, alertname: ShardfleetCollectionBraked}
  - eval_time: 5m
    alertname: ShardfleetCollectionBraked
    exp_alerts:
    - exp_labels: {severity: warning, namespace: fleet, cluster: w2}
      exp_annotations:
        summary: A worker runs Jobs that the hub has no record of.
        description: The brake keeps unclaimed Jobs on worker w2. They count against no quota.
        runbook: docs/admin/runbooks.md#shardfleetcollectionbraked

- name: counts fail now and then in one fleet, and all the time in another until that is cured
  interval: 1m
  input_series:
  - {series: 'shardfleet_usage_failed_counts_total{job="shardfleet", namespace="calm", pod="a"}', values: 0+0.5x25}
  - {series: 'shardfleet_usage_failed_counts_total{job="shardfleet", namespace="fleet", pod="a"}', values: 0+6x15 90x9}
  alert_rule_test:
  - {eval_time: 9m, alertname: ShardfleetUsageNotCounted}
  - eval_time: 15m
    alertname: ShardfleetUsageNotCounted
    exp_alerts:
    - exp_labels: {severity: warning, namespace: fleet}
      exp_annotations:
        summary: The fleet cannot count what Jobs use.
        description: Some namespaces' usage is out of date, and their deleted Workloads stay until it is counted.
        runbook: docs/admin/runbooks.md#shardfleetusagenotcounted
  - {eval_time: 20m, alertname: ShardfleetUsageNotCounted}
