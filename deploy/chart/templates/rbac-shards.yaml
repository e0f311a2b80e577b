{{- /* The guard on the shard label lets those pass who may patch nodeshards/status. */ -}}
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
    resources: [nodes]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # Used only with shards.volcanoSchedulers.
  - apiGroups: [shard.volcano.sh]
    resources: [nodeshards]
    verbs: [list, watch, create, patch]
---
{{ include "stencil.binding" (list . ":shards" "ClusterRole") }}
