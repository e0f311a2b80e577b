{{- /* Stencil always runs in stencil-system, wherever Helm keeps the release. */ -}}
{{- if and (ne .Release.Namespace "stencil-system") (not (lookup "v1" "Namespace" "" "stencil-system")) -}}
apiVersion: v1
kind: Namespace
metadata:
  name: stencil-system
  labels:
    app.kubernetes.io/name: stencil
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    helm.sh/resource-policy: keep
{{- end }}
