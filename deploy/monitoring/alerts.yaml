# Prometheus alerts for instances that are scraped as the job rollcap. docs/guides/runbook.md
# has a section under each alert's name.
groups:
  - name: rollcap
    rules:
      - alert: RollcapDown
        expr: up{job="rollcap"} == 0 or absent(up{job="rollcap"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape rollcap{{ with $labels.instance }} at {{ . }}{{ end }}.

      - alert: RollcapStoreDown
        expr: rollcap_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The store does not answer {{ $labels.instance }}.

      - alert: RollcapRequestsFailing
        expr: |
          sum by (policy) (rate(rollcap_failed_total[5m])) > 0.01 * (
            sum by (policy) (rate(rollcap_allowed_total[5m])) + sum by (policy) (rate(rollcap_refused_total[5m])))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The store fails over 1% of the requests to {{ $labels.policy }}.

      - alert: RollcapDegraded
        expr: sum by (policy) (rate(rollcap_degraded_total[5m]) + rate(rollcap_local_total[5m])) > 0
        for: 6m
        labels: {severity: warning}
        annotations:
          summary: The policy {{ $labels.policy }} is answering without its store.

      - alert: RollcapStoreLostData
        expr: increase(rollcap_store_data_losses_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Redis has lost counts, as {{ $labels.instance }} found.

      - alert: RollcapMemoryNearlyFull
        expr: rollcap_store_memory_bytes > 0.65 * rollcap_store_memory_cap_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The counts on {{ $labels.instance }} are near the memory that its policies share.

      - alert: RollcapSlow
        expr: histogram_quantile(0.99, sum by (policy, le) (rate(rollcap_decision_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the decisions of {{ $labels.policy }} take more than 100 ms.

      - alert: RollcapPolicyEditRefused
        expr: rollcap_policies_current == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The old policies still run on {{ $labels.instance }}, which refused an edit.

      - alert: RollcapTokenEditRefused
        expr: rollcap_tokens_current == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: New tokens do not work on {{ $labels.instance }}, which refused an edit.

      - alert: RollcapOverridesStale
        expr: rollcap_overrides_age_seconds > 30 and rollcap_store_up == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: New blocks and resets are not reaching {{ $labels.instance }}.

      - alert: RollcapBadRequests
        expr: |
          sum by (policy) (rate(rollcap_invalid_total[5m])) > 0.1 * (
            sum by (policy) (rate(rollcap_allowed_total[5m])) + sum by (policy) (rate(rollcap_refused_total[5m])))
          or sum (rate(rollcap_unknown_policy_total[5m]) + rate(rollcap_unauthenticated_total[5m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Many requests{{ with $labels.policy }} to {{ . }}{{ end }} cannot be judged.

      - alert: RollcapMostlyRefusing
        expr: |
          sum by (policy) (rate(rollcap_refused_total[5m])) > sum by (policy) (rate(rollcap_allowed_total[5m]))
          and sum by (policy) (rate(rollcap_refused_total[5m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The policy {{ $labels.policy }} refuses more requests than it admits.
