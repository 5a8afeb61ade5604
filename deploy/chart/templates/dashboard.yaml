{{- $dashboard := .Values.grafanaDashboard }}
{{- if $dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tokenwatch.fullname" . }}-dashboard
  namespace: {{ $dashboard.namespace | default .Release.Namespace | quote }}
  labels:
    {{- include "tokenwatch.labels" (list . $dashboard.labels) | nindent 4 }}
  {{- with $dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  tokenwatch.json: |
    {{- .Files.Get "files/dashboard.json" | required "the chart lacks files/dashboard.json" | trim | nindent 4 }}
{{- end }}
