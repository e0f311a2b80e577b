{{- /* A cluster has one webhook, which routes to every instance. It is dormant until webhook mode is enabled. */ -}}
{{- if include "stencil.servesWebhook" . -}}
{{- /* In manual mode, "stencil policies enable" may choose the webhook. */ -}}
{{- $mayServe := ne (include "stencil.admissionMode" .) "policy" -}}
{{- $mayIssue := and $mayServe (eq .Values.webhook.certificates "built-in") -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "stencil.metadata" (list . "-webhook") | nindent 2 }}
spec:
  {{- include "stencil.webhookService" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stencil.clusterMetadata" (list . ":webhook") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # Reading the rules, and publishing the CA of a built-in certificate.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [stencil-webhook]
    verbs: [list, watch{{ if $mayIssue }}, update{{ end }}]
---
{{ include "stencil.binding" (list . ":webhook" "ClusterRole") }}
{{- if $mayServe }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "stencil.metadata" (list . ":webhook-certificate") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [stencil-webhook]
    verbs: [list, watch{{ if $mayIssue }}, get, update{{ end }}]
  {{- if $mayIssue }}
  # RBAC cannot limit a creation to one name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  {{- end }}
---
{{ include "stencil.binding" (list . ":webhook-certificate" "Role") }}
{{- end }}
{{- end }}
