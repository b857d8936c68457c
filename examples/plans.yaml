policies:
  site:
    fields:
      method: method
      path: path
      account: {from: header.x-account, kind: username}
    proxy_sets: [header.x-account, header.x-plan] # no client can set these
    rules:
      - name: plan
        key: account
        optional: true
        limit: 100 # the free plan, and any that is not listed
        window: 1h
        tiers:
          - {when: {header.x-plan: pro}, limit: 1000}
          - {when: {header.x-plan: business}, limit: 10000}
        unless: &office {ip: [10.0.0.0/8, "2001:db8:1::/48"]}
        public: true
      - {name: anonymous, key: ip, limit: 10, window: 1h, public: true,
         when: {account: null}, unless: *office}
      - {name: orders, key: account, optional: true, limit: 30, window: 1h,
         when: {method: [PUT, DELETE], path: "/orders/{id}"}, unless: *office}
      - {name: export, key: ip, limit: 2, window: 1d,
         when: {path: "/export/*"}, unless: *office}
