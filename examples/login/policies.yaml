# docs/guides/login.md explains these rules.
policies:
  login:
    on_store_failure: local
    fields: {account: username}
    rules:
      - {name: source, key: [account, ip], limit: 5, window: 15m, ban: [1h, 1d, 7d]}
      - {name: daily, key: [account, ip], limit: 10, window: 1d}
      - {key: account, limit: 50, window: 1d}
      - {key: ip, limit: 100, window: 1h}
