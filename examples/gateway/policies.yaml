# docs/guides/token-gateway.md explains these rules.
policies:
  chat:
    rules:
      - {name: requests, key: account, limit: 60, window: 1m}
      - {name: tokens, key: account, limit: 10_000, window: 1h, cost: tokens}
  transcribe:
    rules:
      - {name: seconds, key: account, limit: 3600, window: 1d, charge: after}
