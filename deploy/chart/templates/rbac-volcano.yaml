{{- /* The roles are always there, so that an install without Helm has only to bind one. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stencil.clusterMetadata" (list . ":volcano-status") | nindent 2 }}
rules:
  # Bound only with gangs.writeVolcanoStatus. Volcano's PodGroup has no status subresource.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups, queues/status]
    verbs: [patch]
{{- if dig "gangs" "writeVolcanoStatus" false .Values.config }}
---
{{ include "stencil.binding" (list . ":volcano-status" "ClusterRole") }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stencil.clusterMetadata" (list . ":volcano-shards") | nindent 2 }}
rules:
  # Bound only with shards.volcanoSchedulers.
  - apiGroups: [shard.volcano.sh]
    resources: [nodeshards]
    verbs: [list, watch, create, patch]
{{- if and (dig "shards" "enabled" true .Values.config) (dig "shards" "volcanoSchedulers" list .Values.config) }}
---
{{ include "stencil.binding" (list . ":volcano-shards" "ClusterRole") }}
{{- end }}
