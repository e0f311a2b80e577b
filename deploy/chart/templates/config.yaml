apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "stencil.metadata" (list . "") | nindent 2 }}
data:
  config.yaml: |
    {{- dict "apiVersion" "config.stencil.sh/v1alpha1" "kind" "Configuration" | merge (deepCopy .Values.config) | toYaml | nindent 4 }}
