# The policies that the proxy configurations in this folder ask for.
policies:
  # For nginx, ingress-nginx, Caddy, Traefik and HAProxy. docs/reference/proxies.md lists
  # the fields.
  site:
    # So that //login and /LOGIN/ count as /login.
    fields: {method: method, path: path}
    rules:
      # A client can neither choose nor leave out its address, so this always holds.
      # Since it is public, RateLimit headers show each client its own count.
      - {key: ip, limit: 300, window: 1m, public: true}
      - {name: login, key: ip, limit: 5, window: 15m, when: {method: POST, path: /login}}
      # The application must turn away a key that it does not know.
      - {name: api-key, key: header.x-api-key, limit: 1000, window: 1h, optional: true}

  # The same for Envoy and Contour, whose descriptors name the fields. See docs/guides/envoy.md.
  edge:
    fields:
      remote_address: ip
    rules:
      - {name: ip, key: remote_address, limit: 300, window: 1m, public: true}
      - {name: login, key: remote_address, limit: 5, window: 15m, when: {route: login}}
      - {name: api-key, key: api_key, limit: 1000, window: 1h, optional: true}

  # For envoy-tokens.yaml.
  models:
    fields:
      remote_address: ip
    rules:
      - {name: ip, key: remote_address, limit: 300, window: 1m}
      - {name: tokens, key: api_key, limit: 10000, window: 1h, charge: after}

  # For envoy-gateway.yaml. A domain is a listener's NAMESPACE/GATEWAY/LISTENER.
  gateway:
    domains: [default/eg/http, default/eg/https]
    fields:
      remote_address: ip
    rules:
      - {name: ip, key: remote_address, limit: 300, window: 1m, public: true}
      - {name: api-key, key: rule-2-match-0, limit: 1000, window: 1h, optional: true}
