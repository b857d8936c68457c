# Example policies. A request must fit every rule of its policy, and is then
# counted in all of them. docs/reference/policies.md describes each setting.
policies:
  # Nobody can flood an inbox, and no client can work through a list of them.
  password-reset:
    rules:
      # Fields named ip and email are folded: Kai+1@Mail.test is kai@mail.test,
      # and an IPv6 client is its whole /56.
      - {key: ip, limit: 20, window: 1h}
      - {key: email, limit: 3, window: 1h}

  # One client gets a few guesses at an account, too few to lock its owner out.
  # The third rule caps the guesses from all clients together, and the last stops
  # one client from working through a list of accounts.
  login:
    # Admin, ADMIN and admin are one account.
    fields: {account: username}
    rules:
      - {name: source, key: [account, ip], limit: 5, window: 15m}
      - {name: daily, key: [account, ip], limit: 10, window: 1d}
      - {key: account, limit: 50, window: 1d}
      - {key: ip, limit: 100, window: 1h}

  # Each player has a pace, and so has each game as a whole.
  game:
    # Uncomment to keep playing, uncounted, while the store is unreachable.
    # on_store_failure: allow
    rules:
      - key: user
        limit: 20
        window: 1s
        # Uncomment to give some keys a limit of their own.
        # overrides:
        #   referee: unlimited
        #   streamer: 60
        #   cheater: blocked
      - {key: game, limit: 500, window: 1s}
      # Uncomment to see whom a limit on chat would refuse, without refusing them.
      # - {name: chat, key: user, limit: 5, window: 10s, when: {action: chat}, shadow: true}
