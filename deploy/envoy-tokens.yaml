# A gateway that limits the tokens which each API key uses, by the policy "models" in
# proxy-policies.yaml, for Envoy 1.33 or later. docs/guides/envoy.md explains it.
static_resources:
  listeners:
    - name: web
      address:
        socket_address: {address: 127.0.0.1, port_value: 8080}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: web
                use_remote_address: true
                common_http_protocol_options:
                  headers_with_underscores_action: DROP_HEADER
                route_config:
                  virtual_hosts:
                    - name: models
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          route: {cluster: app}
                      # Envoy reads hits_addend only here, and not in a plain rate_limits.
                      typed_per_filter_config:
                        envoy.filters.http.ratelimit:
                          "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimitPerRoute
                          rate_limits:
                            - actions:
                                - remote_address: {}
                            # Before the request, 0 hits ask whether the key has room.
                            - actions: &by-api-key
                                - request_headers: {header_name: x-api-key, descriptor_key: api_key}
                              hits_addend: {number: 0}
                            # After the reply, the application's header gives the true cost.
                            - actions: *by-api-key
                              hits_addend: {format: "%RESP(x-tokens-used)%"}
                              apply_on_stream_done: true
                http_filters:
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: models
                      # By default Envoy waits 20 ms and then admits. This outlasts the
                      # store's timeout, so the policy decides what a slow store means.
                      timeout: 2s
                      failure_mode_deny: true
                      status_on_error: {code: ServiceUnavailable}
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service:
                          envoy_grpc: {cluster_name: rollcap}
                          initial_metadata:
                            - {key: authorization, value: Bearer PASTE_TOKEN}
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

  clusters:
    - name: rollcap
      connect_timeout: 1s
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options: {}
      load_assignment:
        cluster_name: rollcap
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8471}
    - name: app
      connect_timeout: 1s
      load_assignment:
        cluster_name: app
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 3000}
