{{- /* The guard on the shard label lets those pass who may patch nodeshards/status. */ -}}
{{- if dig "shards" "enabled" true .Values.config -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stencil.clusterMetadata" (list . ":shards") | nindent 2 }}
rules:
  - apiGroups: [stencil.sh]
    resources: [nodeshards]
    verbs: [list, watch]
  - apiGroups: [stencil.sh]
    resources: [nodeshards/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
{{ include "stencil.binding" (list . ":shards" "ClusterRole") }}
{{- else if .Values.shard.enabled -}}
{{- fail "shard.enabled needs config.shards.enabled" -}}
{{- end }}
