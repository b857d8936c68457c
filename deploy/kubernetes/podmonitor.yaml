# Has the Prometheus Operator scrape every instance as the job rollcap, which the alerts
# expect. metrics-token must also be one of the Secret's tokens.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: rollcap
  labels: {app.kubernetes.io/name: rollcap}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: rollcap}
  podMetricsEndpoints:
    - port: http
      authorization:
        credentials: {name: rollcap, key: metrics-token}
