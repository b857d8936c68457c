# A site limited by rollcap. Traefik takes the token from ROLLCAP_TOKEN in its
# environment. docs/guides/proxy.md explains it.
http:
  routers:
    site:
      rule: PathPrefix(`/`)
      # Put it first: a middleware before it could rewrite the path or see the token.
      middlewares: [rollcap-site]
      service: app

  middlewares:
    # forwardAuth cannot add a header to its own request only, so the token is put
    # on the client's and then taken off.
    rollcap-site:
      chain:
        middlewares:
          - rollcap-add-token
          - rollcap-ask-site
          - rollcap-drop-token
          # To show the policy's public rules to admitted clients, uncomment this and
          # the plugin in traefik.yaml.
          #- rollcap-headers
    rollcap-add-token:
      headers:
        customRequestHeaders:
          X-Rollcap-Token: {{ env "ROLLCAP_TOKEN" | quote }}
    rollcap-ask-site:
      forwardAuth:
        address: http://127.0.0.1:8470/v1/policies/site/auth
        # Traefik then overwrites X-Forwarded-For, -Method, -Uri and -Host.
        trustForwardHeader: false
        maxResponseBodySize: 65536
        # Traefik drops the client's headers of these names, and adds rollcap's.
        authResponseHeaders: [RateLimit, RateLimit-Policy]
    rollcap-drop-token:
      headers:
        customRequestHeaders:
          X-Rollcap-Token: ""
    rollcap-headers:
      plugin:
        rollcapheaders: {}

  services:
    app:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
