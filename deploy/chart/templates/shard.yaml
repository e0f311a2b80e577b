{{- if .Values.shard.enabled -}}
apiVersion: stencil.sh/v1alpha1
kind: NodeShard
metadata:
  name: {{ .Values.schedulerName | quote }}
  labels:
    {{- include "stencil.selector" . | nindent 4 }}
spec:
  {{- merge (dict "schedulerName" .Values.schedulerName) .Values.shard.spec | toYaml | nindent 2 }}
{{- end }}
