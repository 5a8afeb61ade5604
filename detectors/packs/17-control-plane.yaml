# Leases, and the time-outs of kube-apiserver and etcd.

rules:
  - id: client-go/lease-lost
    about: A leader gives up its lease. Its "timed out waiting for the condition" says nothing of the API server.
    contains: [failed to renew lease, Failed to renew lease]
    pattern: '(?m)failed to renew lease [^\s/]+(?:/[^\s/]+)?(?::|$)|Failed to renew lease(?s:.*)\block='
    unless: 'context canceled'
    event: stopped
    cause: lease-lost
    examples:
      match:
        - 'I0105 10:00:00.000000       1 main.go:75] failed to renew lease ops/lock: timed out waiting for the condition'
        - 'I0105 10:00:00.000000       1 main.go:75] "Failed to renew lease" lock="ops/lock" err="context deadline exceeded"'
      ignore:
        - 'I0105 10:00:00.000000       1 main.go:75] failed to renew lease ops/lock: context canceled'
        - '{"level":"error","msg":"failed to renew lease","lease_id":"database/creds/app/1"}'
        - 'I0105 10:00:00.000000       1 main.go:75] failed to acquire lease ops/lock'

  - id: kube-apiserver/etcd-timeout
    about: etcd, or the API server itself, reports a time-out.
    contains: ["etcdserver: request timed out", unable to return a response in the time allotted]
    event: degraded
    examples:
      match:
        - 'E0105 10:00:00.000000       1 main.go:75] Failed to update lock: etcdserver: request timed out'
        - '{"level":"error","msg":"request failed","error":"the server was unable to return a response in the time allotted, but may still be processing the request"}'
      ignore: ['we often get etcdserver: request timed out']

  - id: client-go/timeout
    about: A request times out, and its URL is the API server's.
    contains:
      - context deadline exceeded
      - Client.Timeout exceeded
      - retrieving resource lock
      - retrieving lease lock
      - Failed to update lock
      - Failed to update lease
    pattern: 'https?://(?:kubernetes\.default|[^/\s]+(?:/k8s/clusters/[\w-]+)?/(?:api/v1/(?:namespaces|nodes|pods|secrets|configmaps|service|endpoints|events|persistentvolume)|apis/[\w.-]+/v\d|(?:apis?|api/v1|version)\?timeout=)).*(?:deadline exceeded|Timeout exceeded|i/o timeout|handshake timeout)'
    unless: 'calling webhook|failing or missing response from'
    event: degraded
    examples:
      match:
        - 'E0105 10:00:00.000000       1 main.go:75] error retrieving resource lock ops/lock: Get "https://192.0.2.1:443/api/v1/namespaces/ops/configmaps/lock": context deadline exceeded'
        - 'E0105 10:00:00.000000       1 main.go:75] "Error retrieving lease lock" err="Get \"https://192.0.2.1:443/apis/coordination.k8s.io/v1/namespaces/ops/leases/lock\": dial tcp 192.0.2.1:443: i/o timeout"'
        - '{"level":"error","msg":"request failed","error":"Get \"https://192.0.2.1:443/api?timeout=32s\": net/http: request canceled (Client.Timeout exceeded while awaiting headers)"}'
      ignore:
        - '{"level":"error","msg":"request failed","error":"Get \"http://prometheus:9090/api/v1/query\": context deadline exceeded"}'
        - '{"level":"error","msg":"request failed","error":"failed calling webhook \"w\": Post \"https://w.svc:443/apis/w.io/v1/check?timeout=10s\": context deadline exceeded"}'
        - 'E0105 10:00:00.000000       1 main.go:75] "Error retrieving lease lock" err="context deadline exceeded" lock="ops/lock"'
        - 'E0105 10:00:00.000000       1 main.go:75] Failed to update lock: Put "https://192.0.2.1:443/apis/coordination.k8s.io/v1/namespaces/ops/leases/lock?timeout=5s": connection refused'

  - id: kube-apiserver/deadline
    about: A request runs out of time in the API server. Up to three more lines tell of it.
    contains: [context.deadlineExceededError]
    pattern: 'apiserver received an error'
    event: degraded
    join: {stage: 1}
    final: true
    examples:
      match: ['E0105 10:00:00.000000       1 main.go:75] apiserver received an error that is not an metav1.Status: context.deadlineExceededError{}: context deadline exceeded']
      ignore: ['E0105 10:00:00.000000       1 main.go:75] apiserver received an error that is not an metav1.Status: &errors.errorString{s:"context canceled"}']

  - id: kube-apiserver/handler-timeout-status
    about: It cannot turn the time-out into a status.
    contains: ["http: Handler timeout"]
    pattern: 'apiserver received an error'
    event: degraded
    join: {stage: 3}
    final: true
    examples:
      match: ['E0105 10:00:00.000000       1 main.go:75] apiserver received an error that is not an metav1.Status: &errors.errorString{s:"http: Handler timeout"}: http: Handler timeout']
      ignore: ['{"level":"error","msg":"request failed","error":"http: Handler timeout"}']

  - id: kube-apiserver/handler-timeout-fallback
    about: Nor can it write that.
    contains: ["http: Handler timeout"]
    pattern: 'unable to write a fallback'
    event: degraded
    join: {stage: 4}
    final: true
    examples:
      match: ['E0105 10:00:00.000000       1 main.go:75] apiserver was unable to write a fallback JSON response: http: Handler timeout']
      ignore: ['E0105 10:00:00.000000       1 main.go:75] apiserver was unable to write a fallback JSON response: broken pipe']

  - id: kube-apiserver/handler-timeout
    about: It is too late to write the response.
    contains: ["http: Handler timeout"]
    pattern: 'apiserver|Unhandled Error|^http: Handler timeout'
    event: degraded
    join: {stage: 2}
    final: true
    examples:
      match:
        - 'E0105 10:00:00.000000       1 main.go:75] apiserver was unable to write a JSON response: http: Handler timeout'
        - 'E0105 10:00:00.000000       1 main.go:75] "Unhandled Error" err="apiserver was unable to write a JSON response: http: Handler timeout"'
      ignore: ['{"level":"error","msg":"request failed","error":"http: Handler timeout"}']
