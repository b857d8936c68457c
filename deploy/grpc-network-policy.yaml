# With --grpc-no-token, whoever reaches the gRPC port can spend anyone's quota. This lets
# in only the namespaces in which Contour and Envoy Gateway run Envoy by default.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rollcap
  namespace: default
spec:
  podSelector:
    matchLabels: {app: rollcap}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8471
      from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: [projectcontour, envoy-gateway-system]}
    # HTTP has its own token.
    - ports:
        - port: 8470
