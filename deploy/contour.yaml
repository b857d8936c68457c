# A site behind Contour, limited by the policy "edge" in proxy-policies.yaml. rollcap runs
# with --grpc-listen :8471 --grpc-no-token, behind grpc-network-policy.yaml.
# docs/guides/envoy.md gives the settings that the controller needs.
apiVersion: projectcontour.io/v1alpha1
kind: ExtensionService
metadata:
  name: rollcap
  namespace: default
spec:
  protocol: h2c
  services:
    - {name: rollcap, port: 8471}
  # This outlasts the store's timeout, so the policy decides what a slow store means.
  timeoutPolicy: {response: 2s}
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: site
  namespace: default
spec:
  virtualhost:
    fqdn: site.test
    rateLimitPolicy:
      global:
        descriptors:
          - entries:
              - remoteAddress: {}
          # Envoy drops a whole descriptor if its header is missing, so this one has
          # nothing else.
          - entries:
              - requestHeader: {headerName: x-api-key, descriptorKey: api_key}
  routes:
    - services:
        - {name: site, port: 3000}
