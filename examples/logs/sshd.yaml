policies:
  ssh:
    rules:
      - {key: ip, limit: 5, window: 10m, ban: [15m, 1h, 24h]}
