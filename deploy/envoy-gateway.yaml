# The Gateway "eg" of Envoy Gateway, limited by the policy "gateway" in proxy-policies.yaml.
# rollcap runs with --grpc-listen :8471 --grpc-no-token, behind grpc-network-policy.yaml.
# docs/guides/envoy.md gives the settings that the controller needs.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata:
  name: rollcap
  namespace: default
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: eg}
  rateLimit:
    type: Global
    global:
      # These only make descriptors. Each must have a limit, which rollcap never sees.
      rules:
        # The entry remote_address, for IPv4 and for IPv6.
        - clientSelectors:
            - sourceCIDR: {type: Distinct, value: 0.0.0.0/0}
          limit: {requests: 1, unit: Second}
        - clientSelectors:
            - sourceCIDR: {type: Distinct, value: "::/0"}
          limit: {requests: 1, unit: Second}
        # The entry rule-2-match-0, named after this rule's place and its header's.
        - clientSelectors:
            - headers:
                - {type: Distinct, name: x-api-key}
          limit: {requests: 1, unit: Second}
---
# This sends the descriptors to rollcap, in place of Envoy Gateway's own service.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
metadata:
  name: rollcap
  namespace: default
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: eg}
  type: JSONPatch
  jsonPatches:
    - type: type.googleapis.com/envoy.config.cluster.v3.Cluster
      name: ratelimit_cluster
      operation:
        op: replace
        path: /load_assignment/endpoints/0/lb_endpoints/0/endpoint/address/socket_address
        value: {address: rollcap.default.svc.cluster.local, port_value: 8471}
    - type: type.googleapis.com/envoy.config.cluster.v3.Cluster
      name: ratelimit_cluster
      operation: {op: remove, path: /transport_socket}
---
# By default, X-RateLimit headers would show the counts of rules that are not public.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata:
  name: rollcap
  namespace: default
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: eg}
  headers:
    disableRateLimitHeaders: true
