# No Loki: a log agent pushes to tokenwatch, over TLS, with a token of its own.
# Pushed lines cannot be read again, so they are kept on a volume.
push:
  enabled: true
  token: {existingSecret: tokenwatch-push}
auth:
  token: {existingSecret: tokenwatch-login}
tls: {existingSecret: tokenwatch-tls}
persistence:
  enabled: true
  existingClaim: tokenwatch-data
