{{/*
Objects are named for the scheduler and not for the release, so that two
releases can never answer to one scheduler name.
*/}}
{{- define "stencil.name" -}}
{{- $name := .Values.schedulerName -}}
{{- if or (eq $name "stencil") (hasPrefix "stencil-" $name) }}{{ $name }}{{ else }}stencil-{{ $name }}{{ end -}}
{{- end }}

{{- define "stencil.selector" -}}
app.kubernetes.io/name: stencil
app.kubernetes.io/instance: {{ include "stencil.name" . }}
{{- end }}

{{/* The metadata of a cluster-wide object: takes the root context and a suffix for the name. */}}
{{- define "stencil.clusterMetadata" -}}
{{- $root := index . 0 -}}
name: {{ include "stencil.name" $root }}{{ index . 1 }}
labels:
  {{- include "stencil.selector" $root | nindent 2 }}
{{- end }}

{{/* The same for a namespaced object. The Leases and the policies fix the namespace. */}}
{{- define "stencil.metadata" -}}
namespace: stencil-system
{{ include "stencil.clusterMetadata" . }}
{{- end }}

{{/* Grants a role to Stencil: takes the root context, the role's suffix, and Role or ClusterRole. */}}
{{- define "stencil.binding" -}}
{{- $root := index . 0 -}}
{{- $kind := index . 2 -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include (eq $kind "Role" | ternary "stencil.metadata" "stencil.clusterMetadata") . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "stencil.name" $root }}{{ index . 1 }}
subjects:
  - kind: ServiceAccount
    name: {{ include "stencil.name" $root }}
    namespace: stencil-system
{{- end }}

{{- define "stencil.configFile" -}}
{{ dict "apiVersion" "config.stencil.sh/v1alpha1" "kind" "Configuration" | merge (deepCopy .Values.config) | toYaml }}
{{- end }}

{{- define "stencil.servesWebhook" -}}
{{- if and .Values.webhook.enabled (eq .Values.schedulerName "stencil") }}true{{ end -}}
{{- end }}

{{/* admission.mode, with "auto" resolved. */}}
{{- define "stencil.admissionMode" -}}
{{- if ne .Values.admission.mode "auto" }}{{ .Values.admission.mode }}
{{- else }}{{ semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version | ternary "policy" "webhook" }}
{{- end -}}
{{- end }}

{{- define "stencil.priorityClass" -}}
{{ .Values.priorityClassName | default (printf "%s-non-preempting" (include "stencil.name" .)) }}
{{- end }}

{{/* The spec of a Service in front of a webhook. Both webhooks have one port. */}}
{{- define "stencil.webhookService" -}}
selector:
  {{- include "stencil.selector" . | nindent 2 }}
ports:
  - name: webhook
    port: 443
    targetPort: webhook
{{- end }}

{{/* As stencil.metadata, with a third argument: the labels by which a monitoring stack finds the object. */}}
{{- define "stencil.monitoringMetadata" -}}
{{ include "stencil.metadata" . }}
{{- with index . 2 }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{/* What all of Stencil's pods share. They meet the restricted Pod Security level. */}}
{{- define "stencil.podSpec" -}}
priorityClassName: {{ include "stencil.priorityClass" . | quote }}
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
{{- range $field, $value := dict "imagePullSecrets" .Values.image.pullSecrets "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations "affinity" .Values.affinity }}
{{- if $value }}
{{ $field }}:
  {{- toYaml $value | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "stencil.container" -}}
{{- $image := .Values.image -}}
image: "{{ $image.repository }}{{ if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end }}"
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}
