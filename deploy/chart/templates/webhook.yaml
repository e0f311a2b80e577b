{{- /* A cluster has one webhook, which routes to every instance. It is dormant until webhook mode is enabled. */ -}}
{{- if include "stencil.servesWebhook" . -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "stencil.metadata" (list . "-webhook") | nindent 2 }}
spec:
  selector:
    {{- include "stencil.selector" . | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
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
    verbs: [list, watch, update]
---
{{ include "stencil.binding" (list . ":webhook" "ClusterRole") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "stencil.metadata" (list . ":webhook-certificate") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [stencil-webhook]
    verbs: [get, list, watch, update]
  # RBAC cannot limit a creation to one name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
{{ include "stencil.binding" (list . ":webhook-certificate" "Role") }}
{{- end }}
