{{- $monitoring := .Values.monitoring -}}
{{- if and (or $monitoring.serviceMonitor.enabled $monitoring.alerts.enabled) (not .Values.metrics.enabled) -}}
{{- fail "monitoring.serviceMonitor and monitoring.alerts require metrics.enabled=true" -}}
{{- end -}}
{{- if $monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "stencil.monitoringMetadata" (list . "" $monitoring.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "stencil.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $monitoring.serviceMonitor.interval }}
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      # Each replica signs its own certificate.
      tlsConfig:
        insecureSkipVerify: true
      # The alerts and the dashboard tell instances apart by their job.
      relabelings:
        - targetLabel: job
          replacement: {{ include "stencil.name" . }}
{{- end }}
{{- if $monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "stencil.monitoringMetadata" (list . "" $monitoring.alerts.labels) | nindent 2 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | replace `job="stencil"` (printf "job=%q" (include "stencil.name" .)) | trim | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "stencil.monitoringMetadata" (list . "-dashboard" $monitoring.dashboard.labels) | nindent 2 }}
data:
  stencil.json: |
    {{- .Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
