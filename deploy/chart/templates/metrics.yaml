{{- if .Values.metrics.enabled -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "stencil.metadata" (list . "-metrics") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "stencil.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stencil.clusterMetadata" (list . ":metrics-server") | nindent 2 }}
rules:
  # Asking the API server who a scraper is, and whether it may read.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
{{ include "stencil.binding" (list . ":metrics-server" "ClusterRole") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stencil.clusterMetadata" (list . ":metrics-reader") | nindent 2 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- end }}
