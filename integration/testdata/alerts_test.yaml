# Unit tests for promtool.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - name: a healthy instance raises no alert
    interval: 1m
    input_series:
      - {series: 'up{job="rollcap", instance="a"}', values: '1x30'}
      - {series: 'rollcap_store_up{job="rollcap", instance="a"}', values: '1x30'}
      - {series: 'rollcap_policies_current{job="rollcap", instance="a"}', values: '1x30'}
      - {series: 'rollcap_tokens_current{job="rollcap", instance="a"}', values: '1x30'}
      - {series: 'rollcap_overrides_age_seconds{job="rollcap", instance="b"}', values: '0x30'}
      - {series: 'rollcap_store_up{job="rollcap", instance="b"}', values: '1x30'}
      - {series: 'rollcap_store_data_losses_total{job="rollcap", instance="a"}', values: '0x30'}
      - {series: 'rollcap_store_memory_bytes{job="rollcap", instance="a"}', values: '60x30'}
      - {series: 'rollcap_store_memory_cap_bytes{job="rollcap", instance="a"}', values: '100x30'}
      - {series: 'rollcap_unknown_policy_total{job="rollcap", instance="a"}', values: '0+1x30'}
      - {series: 'rollcap_unauthenticated_total{job="rollcap", instance="a"}', values: '0x30'}
      - {series: 'rollcap_allowed_total{job="rollcap", instance="a", policy="login"}', values: '0+600x30'}
      - {series: 'rollcap_refused_total{job="rollcap", instance="a", policy="login"}', values: '0+300x30'}
      - {series: 'rollcap_failed_total{job="rollcap", instance="a", policy="login"}', values: '0+1x30'}
      - {series: 'rollcap_invalid_total{job="rollcap", instance="a", policy="login"}', values: '0+10x30'}
      - {series: 'rollcap_degraded_total{job="rollcap", instance="a", policy="login"}', values: '0x30'}
      - {series: 'rollcap_local_total{job="rollcap", instance="a", policy="login"}', values: '0x30'}
      - {series: 'rollcap_decision_seconds_bucket{job="rollcap", instance="a", policy="login", le="0.1"}', values: '0+900x30'}
      - {series: 'rollcap_decision_seconds_bucket{job="rollcap", instance="a", policy="login", le="1"}', values: '0+901x30'}
      - {series: 'rollcap_decision_seconds_bucket{job="rollcap", instance="a", policy="login", le="+Inf"}', values: '0+901x30'}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"})) or vector(0)
        eval_time: 25m
        exp_samples: [{value: 0}]
  - name: every alert can fire
    interval: 1m
    input_series:
      - {series: 'up{job="rollcap", instance="a"}', values: '0x30'}
      - {series: 'rollcap_store_up{job="rollcap", instance="a"}', values: '0x30'}
      - {series: 'rollcap_policies_current{job="rollcap", instance="a"}', values: '0x30'}
      - {series: 'rollcap_tokens_current{job="rollcap", instance="a"}', values: '0x30'}
      - {series: 'rollcap_overrides_age_seconds{job="rollcap", instance="b"}', values: '90x30'}
      - {series: 'rollcap_store_up{job="rollcap", instance="b"}', values: '1x30'}
      - {series: 'rollcap_store_data_losses_total{job="rollcap", instance="a"}', values: '0x10 1x20'}
      - {series: 'rollcap_store_memory_bytes{job="rollcap", instance="a"}', values: '70x30'}
      - {series: 'rollcap_store_memory_cap_bytes{job="rollcap", instance="a"}', values: '100x30'}
      - {series: 'rollcap_unknown_policy_total{job="rollcap", instance="a"}', values: '0+1x30'}
      - {series: 'rollcap_unauthenticated_total{job="rollcap", instance="a"}', values: '0x30'}
      - {series: 'rollcap_allowed_total{job="rollcap", instance="a", policy="login"}', values: '0+600x30'}
      - {series: 'rollcap_refused_total{job="rollcap", instance="a", policy="login"}', values: '0+700x30'}
      - {series: 'rollcap_failed_total{job="rollcap", instance="a", policy="login"}', values: '0+20x30'}
      - {series: 'rollcap_invalid_total{job="rollcap", instance="a", policy="login"}', values: '0+200x30'}
      - {series: 'rollcap_degraded_total{job="rollcap", instance="a", policy="login"}', values: '0x30'}
      - {series: 'rollcap_local_total{job="rollcap", instance="a", policy="login"}', values: '0+5x30'}
      - {series: 'rollcap_decision_seconds_bucket{job="rollcap", instance="a", policy="login", le="0.1"}', values: '0+800x30'}
      - {series: 'rollcap_decision_seconds_bucket{job="rollcap", instance="a", policy="login", le="1"}', values: '0+901x30'}
      - {series: 'rollcap_decision_seconds_bucket{job="rollcap", instance="a", policy="login", le="+Inf"}', values: '0+901x30'}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"})) or vector(0)
        eval_time: 25m
        exp_samples: [{value: 12}]
