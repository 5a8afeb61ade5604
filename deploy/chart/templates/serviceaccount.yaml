{{- if .Values.serviceAccount.create -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "tokenwatch.serviceAccount" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "tokenwatch.labels" (list . dict) | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
