{{- /* The rules are for the whole cluster, so they come with the default instance alone. */ -}}
{{- $mode := include "stencil.admissionMode" . -}}
{{- if and (eq .Values.schedulerName "stencil") (ne $mode "manual") -}}
{{- if and (eq $mode "webhook") (not .Values.webhook.enabled) -}}
{{- fail "webhook mode, which Kubernetes 1.34 and 1.35 need, requires webhook.enabled=true" -}}
{{- end -}}
{{- if include "stencil.rulesNeedJob" . -}}
{{ include "stencil.rulesJobs" . }}
{{- else -}}
{{- if and (eq $mode "webhook") (eq .Values.webhook.certificates "cert-manager") -}}
{{- $mode = "webhook-cert-manager" -}}
{{- end -}}
{{ .Files.Get (printf "admission/%s.yaml" $mode) | splitList "\n---\n" | rest | join "\n---\n" }}
{{- end }}
{{- else if .Values.admission.rules -}}
{{- fail "admission.rules would be ignored: only the release whose schedulerName is stencil installs rules, and not with admission.mode=manual" -}}
{{- end }}
