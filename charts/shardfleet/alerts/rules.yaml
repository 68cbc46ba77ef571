# Prometheus rules for Shardfleet. They need the target labels job="shardfleet", namespace and pod.
#
# A key's series move between replicas, so for a moment two report them, or none. The rules on workers and quotas
# therefore take the highest value of the last two minutes, over the replicas whose Lease is not known to be overdue.
groups:
- name: shardfleet
  rules:
  # A replica's load, as the coordinator weighs it. The dashboards take their expression from here.
  - record: namespace_pod:shardfleet_load:sum
    expr: sum by (namespace, pod) (shardfleet_owned_weight{job="shardfleet"})

  - alert: ShardfleetDown
    expr: absent(shardfleet_lease_valid{job="shardfleet"} == 1)
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: No Shardfleet replica is working.
      description: >-
        No replica that Prometheus can scrape holds a Lease, so all 1,024 partitions count as unowned.
        Queued Jobs, and pods under an enforced quota, cannot be created.
      runbook: docs/admin/runbooks.md#shardfleetdown

  - alert: ShardfleetPartitionsUnowned
    expr: |
      max by (namespace) (
        shardfleet_unowned_partitions{job="shardfleet"}
        and shardfleet_lease_valid{job="shardfleet"} == 1
      ) > 0
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: Some partitions have no owner.
      description: >-
        {{ $value }} of 1,024 partitions have no live owner. The namespaces, quotas, queues and workers in them are
        not served.
      runbook: docs/admin/runbooks.md#shardfleetpartitionsunowned

  - alert: ShardfleetHandoverStuck
    expr: |
      max by (namespace, pod) (
        shardfleet_handover_age_seconds{job="shardfleet"}
        and shardfleet_lease_valid{job="shardfleet"} == 1
      ) > 120
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: A handover does not finish.
      description: Replica {{ $labels.pod }} has been taking or giving up the same partitions for {{ $value | humanizeDuration }}.
      runbook: docs/admin/runbooks.md#shardfleethandoverstuck

  # The second condition spares a small fleet, where one tenant is enough to tip the ratio.
  - alert: ShardfleetImbalanced
    expr: |
      max by (namespace) (namespace_pod:shardfleet_load:sum) / avg by (namespace) (namespace_pod:shardfleet_load:sum) > 1.5
      and
      max by (namespace) (namespace_pod:shardfleet_load:sum) - avg by (namespace) (namespace_pod:shardfleet_load:sum) > 1000
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: One replica carries much more than the others.
      description: The busiest replica has {{ $value | printf "%.1f" }} times the mean load.
      runbook: docs/admin/runbooks.md#shardfleetimbalanced

  # A replica that keeps dying is seldom up to be scraped, so this looks back.
  - alert: ShardfleetReplicaHeldBack
    expr: max by (namespace, pod) (max_over_time(shardfleet_held_back{job="shardfleet"}[10m])) == 1
    labels:
      severity: warning
    annotations:
      summary: A replica keeps dying.
      description: Replica {{ $labels.pod }} has died three times or more, and gets no partitions until it stays up.
      runbook: docs/admin/runbooks.md#shardfleetreplicaheldback

  - alert: ShardfleetSuspectPartitions
    expr: max by (namespace) (max_over_time(shardfleet_suspect_partitions{job="shardfleet"}[2m])) > 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: Some partitions may be killing their owners.
      description: Two or more replicas have died while they had the same {{ $value }} partitions.
      runbook: docs/admin/runbooks.md#shardfleetsuspectpartitions

  - alert: ShardfleetWorkerLost
    expr: |
      max by (namespace, cluster) (
        max_over_time(shardfleet_worker_active{job="shardfleet"}[2m])
        unless on (namespace, pod) shardfleet_lease_valid{job="shardfleet"} == 0
      ) == 0
    for: 3m
    labels:
      severity: warning
    annotations:
      summary: The fleet has no connection to a worker.
      description: Worker {{ $labels.cluster }} is not Active. It gets no new Jobs, and the state of those on it is unknown.
      runbook: docs/admin/runbooks.md#shardfleetworkerlost

  - alert: ShardfleetCollectionBraked
    expr: |
      max by (namespace, cluster) (
        max_over_time(shardfleet_worker_collection_braked{job="shardfleet"}[2m])
        unless on (namespace, pod) shardfleet_lease_valid{job="shardfleet"} == 0
      ) == 1
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A worker runs Jobs that the hub has no record of.
      description: The brake keeps unclaimed Jobs on worker {{ $labels.cluster }}. They count against no quota.
      runbook: docs/admin/runbooks.md#shardfleetcollectionbraked

  - alert: ShardfleetQuotaNotEnforced
    expr: |
      max by (namespace, quota) (
        max_over_time(shardfleet_quota_enforced{job="shardfleet"}[2m])
        unless on (namespace, pod) shardfleet_lease_valid{job="shardfleet"} == 0
      ) == 0
    for: 8m
    labels:
      severity: warning
    annotations:
      summary: A quota is not enforced.
      description: ClusterQuota {{ $labels.quota }} is not Enforced. Its limits may be passed, or its pods may wait although there is room.
      runbook: docs/admin/runbooks.md#shardfleetquotanotenforced

  - alert: ShardfleetWorkerTokenRenewalFailing
    expr: |
      max by (namespace, cluster) (
        max_over_time(shardfleet_worker_token_renewal_failing{job="shardfleet"}[2m])
        unless on (namespace, pod) shardfleet_lease_valid{job="shardfleet"} == 0
      ) == 1
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A worker's token cannot be renewed.
      description: The fleet cannot renew its token for worker {{ $labels.cluster }}, and will lose the worker when that expires.
      runbook: docs/admin/runbooks.md#shardfleetworkertokenrenewalfailing

  # Short tokens are always near their end, so this needs a failing renewal too.
  - alert: ShardfleetWorkerTokenExpiring
    expr: |
      max by (namespace, cluster) (max_over_time(shardfleet_worker_token_expiration_timestamp_seconds{job="shardfleet"}[2m])) - time() < 2 * 3600
      and
      max by (namespace, cluster) (
        max_over_time(shardfleet_worker_token_renewal_failing{job="shardfleet"}[2m])
        unless on (namespace, pod) shardfleet_lease_valid{job="shardfleet"} == 0
      ) == 1
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: A worker's token is running out and cannot be renewed.
      description: >-
        The token for worker {{ $labels.cluster }}
        {{ if gt $value 0.0 }}expires in {{ $value | humanizeDuration }}{{ else }}has expired{{ end }}.
      runbook: docs/admin/runbooks.md#shardfleetworkertokenexpiring

  # A count that fails is retried every 10 s.
  - alert: ShardfleetUsageNotCounted
    expr: sum by (namespace) (increase(shardfleet_usage_failed_counts_total{job="shardfleet"}[3m])) > 3
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: The fleet cannot count what Jobs use.
      description: Some namespaces' usage is out of date, and their deleted Workloads stay until it is counted.
      runbook: docs/admin/runbooks.md#shardfleetusagenotcounted
