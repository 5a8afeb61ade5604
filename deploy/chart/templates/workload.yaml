{{- $kind := include "tokenwatch.kind" . -}}
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  {{- include "tokenwatch.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  selector:
    matchLabels:
      {{- include "tokenwatch.selector" . | nindent 6 }}
  {{- if eq $kind "StatefulSet" }}
  serviceName: {{ include "tokenwatch.fullname" . }}
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .Values.persistence.size }}
  {{- else if gt (int .Values.replicas) 1 }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- else }}
  {{- /* A single replica holds no Lease, so it must not overlap with the next. */}}
  strategy:
    type: Recreate
  {{- end }}
  template:
    {{- include "tokenwatch.pod" . | nindent 4 }}
