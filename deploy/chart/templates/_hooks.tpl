{{/* The annotations of a hook's object: takes its events and its weight. */}}
{{- define "stencil.hook" -}}
annotations:
  helm.sh/hook: {{ index . 0 }}
  helm.sh/hook-weight: {{ index . 1 | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}

{{/*
An account whose rights exist only while a hook runs. Takes the root context, a suffix
for the name, the events, and the rules of its ClusterRole and of its Role, if any.
*/}}
{{- define "stencil.hookAccount" -}}
{{- $name := include "stencil.name" (index . 0) -}}
{{- $suffix := index . 1 -}}
{{- $events := index . 2 -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: stencil-system
  name: {{ $name }}-{{ $suffix }}
  {{- include "stencil.hook" (list $events 0) | nindent 2 }}
{{- range $kind, $rules := dict "ClusterRole" (index . 3) "Role" (index . 4) }}
{{- if $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- if eq $kind "Role" }}
  namespace: stencil-system
  {{- end }}
  name: {{ $name }}:{{ $suffix }}
  {{- include "stencil.hook" (list $events 0) | nindent 2 }}
rules:
  {{- $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- if eq $kind "Role" }}
  namespace: stencil-system
  {{- end }}
  name: {{ $name }}:{{ $suffix }}
  {{- include "stencil.hook" (list $events 1) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}:{{ $suffix }}
subjects:
  - kind: ServiceAccount
    namespace: stencil-system
    name: {{ $name }}-{{ $suffix }}
{{- end }}
{{- end }}
{{- end }}

{{/* What "stencil policies" needs in the cluster, and then in stencil-system. Each takes the verbs. */}}
{{- define "stencil.rightsToRules" -}}
- apiGroups: [admissionregistration.k8s.io]
  resources:
    - mutatingadmissionpolicies
    - mutatingadmissionpolicybindings
    - mutatingwebhookconfigurations
    - validatingadmissionpolicies
    - validatingadmissionpolicybindings
  verbs: [{{ . }}]
{{- end }}

{{- define "stencil.rightsBesideRules" -}}
# Dry runs, which show whether the rules apply.
- apiGroups: [""]
  resources: [pods]
  verbs: [create]
- apiGroups: [""]
  resources: [namespaces, services]
  verbs: [get]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list]
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, delete]
- apiGroups: [cert-manager.io]
  resources: [certificates, issuers]
  verbs: [{{ . }}]
{{- end }}
