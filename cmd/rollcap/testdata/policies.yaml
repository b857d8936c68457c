policies:
  reset:
    rules:
      - {key: ip, limit: 3, window: 1h}
      - {key: email, limit: 3, window: 1h}
  login:
    rules:
      - {key: account, limit: 50, window: 1d}
