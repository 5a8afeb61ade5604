# kube-apiserver, etcd, Vault, go-oidc, Go's JWT libraries and x509. The rules that
# can name a cause come before those that cannot.

rules:
  - id: kube-apiserver/webhook-refused
    about: A server's own token review is refused. Its next line has the client's cause.
    contains: [webhook authenticator request]
    pattern: 'Unauthorized|provide credentials'
    event: refused
    controller: kube-apiserver
    join: {stage: 1}
    final: true
    examples:
      match: ['E0105 10:00:00.000000       1 main.go:75] Failed to make webhook authenticator request: the server has asked for the client to provide credentials']
      ignore: ['E0105 10:00:00.000000       1 main.go:75] Failed to make webhook authenticator request: connection refused']

  - id: kube-apiserver/refused
    about: The API server or a kubelet refuses a request. The cause follows "invalid bearer token".
    contains: [Unable to authenticate the request, invalid bearer token]
    unless: '(?:err=|an error: )(?:context |Post ")'
    event: refused
    controller: kube-apiserver
    causes: &token-causes
      - {contains: ["x509: certificate"], cause: certificate}
      - {contains: [oken has expired, oken is expired], cause: expired}
      - {contains: [has been invalidated, "\" not found"], cause: revoked}
      - {contains: [not valid yet, used before issued, issued in the future], cause: clock-skew}
      - {contains: [error in cryptographic primitive, signature is invalid, failed to verify signature, "rsa: verification error"], cause: bad-signature}
      - {contains: [token is malformed, invalid number of segments], cause: malformed}
    join: {stage: 2}
    final: true
    examples:
      match:
        - 'E0105 10:00:00.000000       1 main.go:75] "Unable to authenticate the request" err="[invalid bearer token, service account token has expired]"'
        - 'E0105 10:00:00.000000       1 main.go:75] "Unable to authenticate the request" err="[invalid bearer token, serviceaccounts \"gone\" not found]"'
        - 'E0105 10:00:00.000000       1 main.go:75] Unable to authenticate the request due to an error: [invalid bearer token, Token has been invalidated]'
      ignore:
        - 'the apiserver keeps logging invalid bearer token'
        - 'E0105 10:00:00.000000       1 main.go:75] "Unable to authenticate the request" err="context canceled"'

  - id: etcd/jwt-refused
    about: etcd refuses a JWT, and may say why.
    contains: [failed to parse jwt token, failed to parse a JWT token]
    event: refused
    controller: etcd
    causes: *token-causes
    join: {stage: 1}
    final: true
    examples:
      match:
        - '2026-01-05 10:00:00.000000 W | auth: failed to parse jwt token: Token is expired'
        - '{"level":"warn","msg":"failed to parse a JWT token","error":"signature is invalid"}'
      ignore: ['etcd has failed to parse jwt token before']

  - id: x509/expired
    about: A certificate is outside its validity. No token is at fault.
    contains: ["x509: certificate has expired"]
    event: refused
    cause: certificate
    final: true
    examples:
      match: ['{"level":"error","msg":"request failed","error":"Post \"https://w.svc/mutate?timeout=10s\": x509: certificate has expired or is not yet valid"}']
      ignore: ['My browser shows x509: certificate has expired or is not yet valid']

  - id: x509/issuer-untrusted
    about: A token cannot be checked, since its issuer's certificate is not trusted.
    contains: [ailed to verify token]
    pattern: 'x509: certificate signed by unknown authority'
    event: refused
    cause: certificate
    final: true
    examples:
      match: ['{"level":"warning","msg":"Failed to verify token: failed to query provider: x509: certificate signed by unknown authority"}']
      ignore: ['{"level":"error","msg":"request failed","error":"pull image: x509: certificate signed by unknown authority"}']

  - id: jwt/expired
    about: A token has expired. With go-oidc it is most often a person's login.
    contains: [oken is expired, service account token has expired, "Token has expired."]
    event: refused
    cause: expired
    final: true
    examples:
      match:
        - '{"level":"error","msg":"request failed","error":"Token is expired"}'
        - '{"level":"error","msg":"request failed","error":"token has invalid claims: token is expired"}'
        - '{"level":"error","msg":"request failed","error":"oidc: token is expired (Token Expiry: 2026-01-05 09:00:00 +0000 UTC)"}'
        - '{"level":"error","msg":"request failed","error":"service account token has expired"}'
      ignore:
        - 'I get the error: token is expired'
        - 'and then the token is expired for hours'

  - id: jwt/from-the-future
    about: A token's time has not come, so a clock is or was wrong.
    contains: [oken used before issued, oken is not valid yet, token not valid yet]
    event: refused
    cause: clock-skew
    final: true
    examples:
      match:
        - '{"level":"error","msg":"request failed","error":"error parsing token: Token used before issued"}'
        - '{"level":"error","msg":"request failed","error":"token has invalid claims: token is not valid yet"}'
      ignore: ['What does "Token used before issued" mean?']

  - id: jwt/bad-signature
    about: A token's signature does not verify. Argo CD logs that at info level.
    contains: [oken signature is invalid, error in cryptographic primitive, failed to verify id token signature]
    event: refused
    cause: bad-signature
    final: true
    examples:
      match:
        - '{"level":"info","msg":"finished unary call with code Unauthenticated","error":"invalid session: token signature is invalid"}'
        - '{"level":"error","msg":"request failed","error":"square/go-jose: error in cryptographic primitive"}'
      ignore: ['{"level":"error","msg":"request failed","error":"the commit signature is invalid"}']

  - id: jwt/malformed
    about: What was sent is not a JWT.
    contains: [token is malformed, token contains an invalid number of segments]
    event: refused
    cause: malformed
    final: true
    examples:
      match: ['{"level":"error","msg":"request failed","error":"token is malformed: token contains an invalid number of segments"}']
      ignore: ['{"level":"error","msg":"request failed","error":"the URL is malformed"}']

  - id: jwt/revoked
    about: What a service account token was bound to is gone.
    contains: [service account token has been invalidated, Token has been invalidated]
    event: refused
    cause: revoked
    final: true
    examples:
      match: ['{"level":"error","msg":"request failed","error":"service account token has been invalidated"}']
      ignore: ['{"level":"info","msg":"the cache has been invalidated"}']

  - id: vault/no-token
    about: The request to Vault carried no token.
    contains: [missing client token]
    event: refused
    controller: vault
    cause: missing
    final: true
    examples:
      match:
        - '{"level":"error","msg":"request failed","error":"Code: 400. Errors:\n\n* missing client token"}'
        - '* missing client token'
      ignore: ['Vault answers with missing client token']

  - id: vault/denied
    about: Vault says no, alike for a lapsed token, a bad login and a policy.
    contains: ["Code: 403"]
    pattern: '\bCode: 403(?:\. (?:Errors|Raw Message)|(?s:.*)permission denied)'
    event: refused
    controller: vault
    final: true
    examples:
      match:
        - '{"level":"error","msg":"request failed","error":"Code: 403. Errors:\n\n* permission denied"}'
        - 'Code: 403. Errors:'
      ignore: ['{"level":"error","msg":"request failed","error":"open /data: permission denied"}']

  - id: etcd/token-refused
    about: etcd refuses a token. Its line may hold the whole token.
    contains: [invalid auth token]
    event: refused
    controller: etcd
    join: {stage: 2}
    final: true
    examples:
      match:
        - '2026-01-05 10:00:00.000000 W | auth: invalid auth token: abc.102'
        - '{"level":"error","msg":"request failed","error":"etcdserver: invalid auth token"}'
      ignore: ['clients see invalid auth token now and then']

  - id: oidc/audience
    about: The token is meant for another audience, as a new one would be.
    contains: [expected audience]
    pattern: 'oidc: expected audience|expected audience \W'
    event: refused
    final: true
    examples:
      match: ['{"level":"warning","msg":"Failed to verify token: oidc: expected audience \"argo-cd\" got [\"cli\"]"}']
      ignore: ['{"level":"info","msg":"reached the expected audience"}']

  - id: client-go/unauthorized
    about: The API server answers 401, for any cause. Only its own log says which.
    contains: [Unauthorized, asked for the client to provide credentials]
    pattern: '(?m)(?:^|: |=|server \(|":")Unauthorized(?:\s*$|[,)\]"])|provide credentials'
    unless: '\b401: Unauthorized'
    event: refused
    controller: kube-apiserver
    join: {stage: 10, relayed: true}
    final: true
    examples:
      match:
        - 'E0105 10:00:00.000000       1 main.go:75] error retrieving resource lock ops/lock-0: Unauthorized'
        - 'E0105 10:00:00.000000       1 main.go:75] Failed to list *v1.Pod: Unauthorized'
        - 'E0105 10:00:00.000000       1 main.go:75] "Error retrieving lease lock" err="Unauthorized" lock="ops/lock"'
        - 'E0105 10:00:00.000000       1 main.go:75] Failed to update lock optimitically: Unauthorized, falling back to slow path'
        - 'error: You must be logged in to the server (Unauthorized)'
        - '{"level":"error","msg":"request failed","error":"the server has asked for the client to provide credentials"}'
      ignore:
        - '{"level":"info","msg":"Unauthorized users are sent to the login page"}'
        - '{"level":"error","msg":"request failed","error":"401: Unauthorized"}'
        - '{"level":"error","msg":"request failed","error":"UnauthorizedOperation: not allowed"}'

  - id: http/unauthorized
    about: Any other server answers 401.
    contains: [Unauthorized, "unauthorized: ", "(unauthorized)"]
    pattern: '\b401\W{1,3}Unauthorized\b|Unauthorized \(401\)|(?:^|[ =])unauthorized: |\(unauthorized\)'
    event: refused
    final: true
    examples:
      match:
        - '{"level":"error","msg":"request failed","error":"unexpected status: 401 Unauthorized"}'
        - '{"level":"error","msg":"request failed","error":"unauthorized: unable to authenticate (unauthorized)"}'
      ignore: ['{"level":"info","msg":"unauthorized access is logged"}']
