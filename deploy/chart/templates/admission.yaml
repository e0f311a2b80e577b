{{- /* The rules are for the whole cluster, so they come with the default instance alone. */ -}}
{{- $mode := include "stencil.admissionMode" . -}}
{{- if and (eq .Values.schedulerName "stencil") (ne $mode "manual") -}}
{{- if omit (.Values.config.admission | default dict) "webhook" -}}
{{- fail "config.admission is not read by the chart, which installs the built-in rules as they are: set admission.mode=manual and run 'stencil policies enable --config FILE'" -}}
{{- end -}}
{{- if and (eq $mode "webhook") (not .Values.webhook.enabled) -}}
{{- fail "webhook mode, which Kubernetes 1.34 and 1.35 need, requires webhook.enabled=true" -}}
{{- end -}}
{{- if and (eq $mode "webhook") (eq .Values.webhook.certificates "cert-manager") -}}
{{- $mode = "webhook-cert-manager" -}}
{{- end -}}
{{ .Files.Get (printf "admission/%s.yaml" $mode) | splitList "\n---\n" | rest | join "\n---\n" }}
{{- end }}
