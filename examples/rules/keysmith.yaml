credentials:
  - {controller: keysmith, lifetime: 1h, refresh_at: 0.75}
rules:
  - id: keysmith/renewed
    about: A key is renewed, and the next renewal is scheduled.
    message: renewed key {object}, next renewal in {delay}
    event: timer
    controller: keysmith
    examples:
      match: ['level=info msg="renewed key shop/billing, next renewal in 45m0s"']
      ignore: ['level=info msg="renewed key shop/billing, next renewal in doubt"']
