apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "stencil.metadata" (list . "") | nindent 2 }}
  {{- if include "stencil.declaresRules" . }}
  annotations:
    stencil.sh/declares-rules: "true"
  {{- end }}
data:
  config.yaml: |
    {{- include "stencil.configFile" . | nindent 4 }}
