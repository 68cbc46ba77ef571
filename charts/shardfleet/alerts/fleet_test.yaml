# Run with: promtool test rules *_test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
- name: every replica goes, and so does its target
  interval: 1m
  input_series:
  - {series: 'shardfleet_lease_valid{job="shardfleet", namespace="fleet", pod="a"}', values: 1x4 stale}
  - {series: 'shardfleet_lease_valid{job="shardfleet", namespace="fleet", pod="b"}', values: 1x9 stale}
  - {series: 'shardfleet_lease_valid{job="another", namespace="fleet", pod="c"}', values: 1x20}
  alert_rule_test:
  - {eval_time: 9m, alertname: ShardfleetDown}
  - {eval_time: 11m, alertname: ShardfleetDown}
  - eval_time: 12m
    alertname: ShardfleetDown
    exp_alerts: &down
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No Shardfleet replica is working.
        description: >-
          No replica that Prometheus can scrape holds a Lease, so all 1,024 partitions count as unowned.
          Queued Jobs, and pods under an enforced quota, cannot be created.
        runbook: docs/admin/runbooks.md#shardfleetdown

- name: a hub outage is one alert
  interval: 1m
  input_series:
  - {series: 'shardfleet_lease_valid{job="shardfleet", namespace="fleet", pod="a"}', values: 1 0x20}
  - {series: 'shardfleet_unowned_partitions{job="shardfleet", namespace="fleet", pod="a"}', values: 40x21}
  - {series: 'shardfleet_handover_age_seconds{job="shardfleet", namespace="fleet", pod="a"}', values: 1+60x21}
  - {series: 'shardfleet_quota_enforced{job="shardfleet", namespace="fleet", pod="a", quota="team-a"}', values: 0x21}
  alert_rule_test:
  - {eval_time: 20m, alertname: ShardfleetDown, exp_alerts: *down}
  - {eval_time: 20m, alertname: ShardfleetPartitionsUnowned}
  - {eval_time: 20m, alertname: ShardfleetHandoverStuck}
  - {eval_time: 20m, alertname: ShardfleetQuotaNotEnforced}

- name: a failover passes, and then partitions stay unowned
  interval: 1m
  input_series:
  - {series: 'shardfleet_lease_valid{job="shardfleet", namespace="fleet", pod="a"}', values: 1x10}
  - {series: 'shardfleet_lease_valid{job="shardfleet", namespace="fleet", pod="b"}', values: 1x10}
  - {series: 'shardfleet_unowned_partitions{job="shardfleet", namespace="fleet", pod="a"}', values: 0 341 0 0 0 341x5}
  - {series: 'shardfleet_unowned_partitions{job="shardfleet", namespace="fleet", pod="b"}', values: 0 0 341 0 0 341x5}
  alert_rule_test:
  - {eval_time: 2m, alertname: ShardfleetPartitionsUnowned}
  - {eval_time: 6m, alertname: ShardfleetPartitionsUnowned}
  - eval_time: 7m
    alertname: ShardfleetPartitionsUnowned
    exp_alerts:
    - exp_labels: {severity: critical, namespace: fleet}
      exp_annotations:
        summary: Some partitions have no owner.
        description: 341 of 1,024 partitions have no live owner. The namespaces, quotas, queues and workers in them are not served.
        runbook: docs/admin/runbooks.md#shardfleetpartitionsunowned

- name: a replica that cannot join does not speak for the fleet
  interval: 1m
  input_series:
  - {series: 'shardfleet_lease_valid{job="shardfleet", namespace="fleet", pod="a"}', values: 1x10}
  - {series: 'shardfleet_lease_valid{job="shardfleet", namespace="fleet", pod="b"}', values: 0x10}
  - {series: 'shardfleet_unowned_partitions{job="shardfleet", namespace="fleet", pod="a"}', values: 0x10}
  - {series: 'shardfleet_unowned_partitions{job="shardfleet", namespace="fleet", pod="b"}', values: 1024x10}
  alert_rule_test:
  - {eval_time: 10m, alertname: ShardfleetPartitionsUnowned}
  - {eval_time: 10m, alertname: ShardfleetDown}

- name: one handover follows another in a rolling restart, and then one sticks
  interval: 1m
  input_series:
  - {series: 'shardfleet_lease_valid{job="shardfleet", namespace="fleet", pod="a"}', values: 1x12}
  - {series: 'shardfleet_lease_valid{job="shardfleet", namespace="fleet", pod="b"}', values: 1x12}
  - {series: 'shardfleet_handover_age_seconds{job="shardfleet", namespace="fleet", pod="a"}', values: 9x12}
  - {series: 'shardfleet_handover_age_seconds{job="shardfleet", namespace="fleet", pod="b"}', values: 9x7 30+60x4}
  alert_rule_test:
  - {eval_time: 10m, alertname: ShardfleetHandoverStuck}
  - eval_time: 11m
    alertname: ShardfleetHandoverStuck
    exp_alerts:
    - exp_labels: {severity: warning, namespace: fleet, pod: b}
      exp_annotations:
        summary: A handover does not finish.
        description: Replica b has been taking or giving up the same partitions for 3m 30s.
        runbook: docs/admin/runbooks.md#shardfleethandoverstuck

- name: of three fleets, only the large and uneven one is imbalanced
  interval: 1m
  input_series:
  - {series: 'shardfleet_owned_weight{job="shardfleet", namespace="uneven", pod="a"}', values: 9000x30}
  - {series: 'shardfleet_owned_weight{job="shardfleet", namespace="uneven", pod="b"}', values: 1000x30}
  - {series: 'shardfleet_owned_weight{job="shardfleet", namespace="even", pod="a"}', values: 60000x30}
  - {series: 'shardfleet_owned_weight{job="shardfleet", namespace="even", pod="b"}', values: 40000x30}
  - {series: 'shardfleet_owned_weight{job="shardfleet", namespace="small", pod="a"}', values: 900x30}
  - {series: 'shardfleet_owned_weight{job="shardfleet", namespace="small", pod="b"}', values: 0x30}
  alert_rule_test:
  - {eval_time: 29m, alertname: ShardfleetImbalanced}
  - eval_time: 30m
    alertname: ShardfleetImbalanced
    exp_alerts:
    - exp_labels: {severity: warning, namespace: uneven}
      exp_annotations:
        summary: One replica carries much more than the others.
        description: The busiest replica has 1.8 times the mean load.
        runbook: docs/admin/runbooks.md#shardfleetimbalanced

- name: a replica that is held back is seen only between its deaths
  interval: 1m
  input_series:
  - {series: 'shardfleet_held_back{job="shardfleet", namespace="fleet", pod="a"}', values: 0x30}
  - {series: 'shardfleet_held_back{job="shardfleet", namespace="fleet", pod="b"}', values: 0 0 1 stale _x5 1 0x20}
  alert_rule_test:
  - {eval_time: 1m, alertname: ShardfleetReplicaHeldBack}
  - eval_time: 8m
    alertname: ShardfleetReplicaHeldBack
    exp_alerts:
    - exp_labels: {severity: warning, namespace: fleet, pod: b}
      exp_annotations:
        summary: A replica keeps dying.
        description: Replica b has died three times or more, and gets no partitions until it stays up.
        runbook: docs/admin/runbooks.md#shardfleetreplicaheldback
  - {eval_time: 21m, alertname: ShardfleetReplicaHeldBack}

- name: each death narrows the suspects, until they are forgotten
  interval: 1m
  input_series:
  - {series: 'shardfleet_suspect_partitions{job="shardfleet", namespace="fleet", pod="a"}', values: 0 40 40 6x12 0x10}
  alert_rule_test:
  - {eval_time: 5m, alertname: ShardfleetSuspectPartitions}
  - eval_time: 6m
    alertname: ShardfleetSuspectPartitions
    exp_alerts:
    - exp_labels: {severity: warning, namespace: fleet}
      exp_annotations:
        summary: Some partitions may be killing their owners.
        description: Two or more replicas have died while they had the same 6 partitions.
        runbook: docs/admin/runbooks.md#shardfleetsuspectpartitions
  - {eval_time: 20m, alertname: ShardfleetSuspectPartitions}
