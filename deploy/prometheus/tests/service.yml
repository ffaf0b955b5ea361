# promtool test rules deploy/prometheus/tests/service.yml
#
# In each test, one series has the fault, and the others come close to it.
rule_files: [../alerts.yml]
evaluation_interval: 1m

tests:
  - name: a replica stays down
    interval: 1m
    input_series:
      - { series: 'up{job="postprior", instance="a"}', values: 1 0x4 1 }
      - { series: 'up{job="postprior", instance="b"}', values: 1 0 1x4 }
      - { series: 'up{job="node"}', values: 0x6 }
    alert_rule_test:
      - { eval_time: 2m, alertname: PostpriorDown, exp_alerts: [] }
      - eval_time: 4m
        alertname: PostpriorDown
        exp_alerts:
          - exp_labels: { severity: critical, job: postprior, instance: a }
            exp_annotations:
              summary: a does not answer.
              runbook: docs/guides/monitoring.md#postpriordown
      - { eval_time: 6m, alertname: PostpriorDown, exp_alerts: [] }

  - name: a replica never loads
    interval: 1m
    input_series:
      - { series: 'postprior_ready{job="postprior", instance="a"}', values: 0x9 }
      - { series: 'postprior_ready{job="postprior", instance="b"}', values: 0x2 1x6 }
    alert_rule_test:
      - { eval_time: 4m, alertname: PostpriorNotReady, exp_alerts: [] }
      - eval_time: 6m
        alertname: PostpriorNotReady
        exp_alerts:
          - exp_labels: { severity: critical, job: postprior, instance: a }
            exp_annotations:
              summary: a cannot load the model.
              runbook: docs/guides/monitoring.md#postpriornotready

  - name: writes fail while scoring is busy and well
    interval: 1m
    input_series:
      - { series: 'postprior_requests_total{job="postprior", operation="learn", outcome="ok"}', values: 0+9x20 }
      - { series: 'postprior_requests_total{job="postprior", operation="learn", outcome="unavailable"}', values: 0+1x20 }
      - { series: 'postprior_requests_total{job="postprior", operation="score", outcome="ok"}', values: 0+9000x20 }
      - { series: 'postprior_requests_total{job="postprior", operation="score", outcome="refused"}', values: 0+900x20 }
      - { series: 'postprior_requests_total{job="postprior", operation="score", outcome="failed"}', values: 0+9x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: PostpriorRequestsFailing, exp_alerts: [] }
      - eval_time: 15m
        alertname: PostpriorRequestsFailing
        exp_alerts:
          - exp_labels: { severity: warning, job: postprior, operation: learn }
            exp_annotations:
              summary: 10% of learn requests fail.
              runbook: docs/guides/monitoring.md#postpriorrequestsfailing

  - name: the store goes away
    interval: 1m
    input_series:
      - { series: 'postprior_store_up{job="postprior", instance="a"}', values: 1 0x3 1 }
      - { series: 'postprior_ready{job="postprior", instance="a"}', values: 1x5 }
      - { series: 'postprior_store_up{job="loading"}', values: 0x5 }
      - { series: 'postprior_ready{job="loading"}', values: 0x5 }
    alert_rule_test:
      - { eval_time: 1m, alertname: PostpriorStoreUnreachable, exp_alerts: [] }
      - eval_time: 3m
        alertname: PostpriorStoreUnreachable
        exp_alerts:
          - exp_labels: { severity: critical, job: postprior, instance: a }
            exp_annotations:
              summary: a cannot reach the store. It scores, but cannot learn.
              runbook: docs/guides/monitoring.md#postpriorstoreunreachable
      - { eval_time: 5m, alertname: PostpriorStoreUnreachable, exp_alerts: [] }

  - name: the store is emptied
    interval: 1m
    input_series:
      - { series: 'postprior_store_emptied{job="postprior", instance="a"}', values: 0 1 0 }
      - { series: 'postprior_store_emptied{job="postprior", instance="b"}', values: 0 1 0 }
    alert_rule_test:
      - { eval_time: 0m, alertname: PostpriorStoreEmptied, exp_alerts: [] }
      - eval_time: 1m
        alertname: PostpriorStoreEmptied
        exp_alerts:
          - exp_labels: { severity: critical, job: postprior }
            exp_annotations:
              summary: The store has lost the model. Do not restart the replicas; restore a backup.
              runbook: docs/guides/monitoring.md#postpriorstoreemptied
      - { eval_time: 2m, alertname: PostpriorStoreEmptied, exp_alerts: [] }

  - name: the store answers, but is full
    interval: 1m
    input_series:
      - { series: 'postprior_store_errors_total{job="postprior", instance="a"}', values: 0+3x20 }
      - { series: 'postprior_store_up{job="postprior", instance="a"}', values: 1x20 }
      - { series: 'postprior_store_errors_total{job="blip"}', values: 0x7 5x12 }
      - { series: 'postprior_store_up{job="blip"}', values: 1x20 }
      - { series: 'postprior_store_errors_total{job="down"}', values: 0+3x20 }
      - { series: 'postprior_store_up{job="down"}', values: 0x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: PostpriorStoreErrors, exp_alerts: [] }
      - eval_time: 12m
        alertname: PostpriorStoreErrors
        exp_alerts:
          - exp_labels: { severity: warning, job: postprior, instance: a }
            exp_annotations:
              summary: The store answers a, but keeps failing.
              runbook: docs/guides/monitoring.md#postpriorstoreerrors

  - name: a replica falls behind a healthy store
    interval: 1m
    input_series:
      - { series: 'postprior_replica_lag_seconds{job="postprior", instance="a"}', values: 0+60x5 }
      - { series: 'postprior_store_up{job="postprior", instance="a"}', values: 1x5 }
      - { series: 'postprior_store_emptied{job="postprior", instance="a"}', values: 0x5 }
      - { series: 'postprior_replica_lag_seconds{job="busy"}', values: 25x5 }
      - { series: 'postprior_store_up{job="busy"}', values: 1x5 }
      - { series: 'postprior_store_emptied{job="busy"}', values: 0x5 }
      - { series: 'postprior_replica_lag_seconds{job="down"}', values: 0+60x5 }
      - { series: 'postprior_store_up{job="down"}', values: 0x5 }
      - { series: 'postprior_store_emptied{job="down"}', values: 0x5 }
      - { series: 'postprior_replica_lag_seconds{job="emptied"}', values: 0+60x5 }
      - { series: 'postprior_store_up{job="emptied"}', values: 1x5 }
      - { series: 'postprior_store_emptied{job="emptied"}', values: 1x5 }
    alert_rule_test:
      - { eval_time: 2m, alertname: PostpriorReplicaLagging, exp_alerts: [] }
      - eval_time: 4m
        alertname: PostpriorReplicaLagging
        exp_alerts:
          - exp_labels: { severity: warning, job: postprior, instance: a }
            exp_annotations:
              summary: a is 4m 0s behind the store.
              runbook: docs/guides/monitoring.md#postpriorreplicalagging

  - name: Redis may evict
    interval: 1m
    input_series:
      - { series: 'postprior_store_risk{job="postprior", setting="eviction", instance="a"}', values: 1x9 }
      - { series: 'postprior_store_risk{job="postprior", setting="eviction", instance="b"}', values: 1x9 }
      - { series: 'postprior_store_risk{job="postprior", setting="persistence", instance="a"}', values: 0x9 }
    alert_rule_test:
      - { eval_time: 4m, alertname: PostpriorUnsafeRedis, exp_alerts: [] }
      - eval_time: 6m
        alertname: PostpriorUnsafeRedis
        exp_alerts:
          - exp_labels: { severity: warning, job: postprior, setting: eviction }
            exp_annotations:
              summary: Redis can lose the model through its eviction setting.
              runbook: docs/guides/monitoring.md#postpriorunsaferedis
