{{- /* The CA keeps its key when renewed, so the old and the new CA certificate both vouch for every serving certificate. */ -}}
{{- if and .Values.webhook.enabled (eq .Values.webhook.certificates "cert-manager") -}}
{{- $name := printf "%s-arbiter" (include "stencil.name" .) -}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "stencil.metadata" (list . "-arbiter-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "stencil.metadata" (list . "-arbiter-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  duration: 21600h0m0s
  secretName: {{ $name }}-ca
  issuerRef: {name: {{ $name }}-self-signed}
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "stencil.metadata" (list . "-arbiter-ca") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "stencil.metadata" (list . "-arbiter") | nindent 2 }}
spec:
  dnsNames: [{{ $name }}.stencil-system.svc]
  usages: [digital signature, server auth]
  secretName: {{ $name }}
  {{- /* With these, an upgrade to built-in certificates may take the Secret over. */}}
  secretTemplate:
    labels: {app.kubernetes.io/managed-by: Helm}
    annotations:
      meta.helm.sh/release-name: {{ .Release.Name | quote }}
      meta.helm.sh/release-namespace: {{ .Release.Namespace | quote }}
  issuerRef: {name: {{ $name }}-ca}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
{{- /*
Helm deletes a release's Secrets before its Certificates, and cert-manager would issue
them again in between. These hooks remove cert-manager's Secrets after both.
*/}}
{{- range list $name (printf "%s-ca" $name) }}
---
apiVersion: v1
kind: Secret
metadata:
  namespace: stencil-system
  name: {{ . }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- end }}
