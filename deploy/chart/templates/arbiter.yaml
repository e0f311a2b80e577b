{{- /*
The leader reviews other schedulers' Bindings, so that no room is given out twice.
Stencil writes the CA bundle, the secret path and the leader's address into the
configuration. They must stay out of this file, or an upgrade would take them back.
*/ -}}
{{- if .Values.webhook.enabled -}}
{{- $name := printf "%s-arbiter" (include "stencil.name" .) -}}
{{- $builtIn := eq .Values.webhook.certificates "built-in" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "stencil.metadata" (list . "-arbiter") | nindent 2 }}
spec:
  {{- include "stencil.webhookService" . | nindent 2 }}
{{- /* The Secret comes empty, so Stencil needs no right to create one, and it goes with the release. */}}
{{- if $builtIn }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "stencil.metadata" (list . "-arbiter") | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stencil.clusterMetadata" (list . ":arbiter") | nindent 2 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [list, watch, update]
---
{{ include "stencil.binding" (list . ":arbiter" "ClusterRole") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "stencil.metadata" (list . ":arbiter-certificate") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}]
    verbs: [list, watch{{ if $builtIn }}, get, update{{ end }}]
---
{{ include "stencil.binding" (list . ":arbiter-certificate" "Role") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "stencil.clusterMetadata" (list . "-arbiter") | nindent 2 }}
  annotations:
    # Otherwise AKS adds to the namespaceSelector, and Helm's next upgrade conflicts with that.
    admissions.enforcer/disabled: "true"
    {{- if $builtIn }}
    stencil.sh/certificate-lifetime: 2160h
    {{- else }}
    cert-manager.io/inject-ca-from: stencil-system/{{ $name }}
    {{- end }}
webhooks:
  - name: arbiter.stencil.sh
    clientConfig:
      service:
        namespace: stencil-system
        name: {{ $name }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods/binding, bindings]
        scope: Namespaced
    matchConditions:
      - name: not-stencils-own
        expression: request.?options.?fieldManager.orValue('') != 'stencil'
    # No pod depends on Stencil being up.
    failurePolicy: Ignore
    timeoutSeconds: 1
    sideEffects: NoneOnDryRun
    admissionReviewVersions: [v1]
{{- end }}
