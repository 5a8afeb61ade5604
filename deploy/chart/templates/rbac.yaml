{{- if .Values.rbac.create }}
{{- /* The rules of each namespace, and under "" those of the whole cluster. */}}
{{- $roles := dict }}
{{- range $right := include "tokenwatch.rights" . | fromYamlArray }}
{{- range $right.in | default (list "") }}
{{- $_ := set $roles . (append (get $roles . | default list) (omit $right "in")) }}
{{- end }}
{{- end }}

{{- /* Releases of one name in different namespaces must not share a role. */}}
{{- $name := printf "%s:%s" .Release.Namespace (include "tokenwatch.fullname" .) }}
{{- range $namespace, $rules := $roles }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $name "labels" (include "tokenwatch.labels" (list $ dict) | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- uniq $rules | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "tokenwatch.serviceAccount" $ }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
{{- end }}
