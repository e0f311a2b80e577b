{{- /* "stencil run" checks at its start for the roles of the components that it runs. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stencil.clusterMetadata" (list . ":workload-groups") | nindent 2 }}
rules:
  - apiGroups: [stencil.sh]
    resources: [podgroups]
    verbs: [create, patch, delete]
  - apiGroups: [stencil.sh]
    resources: [podgroups/status]
    verbs: [update]
---
{{ include "stencil.binding" (list . ":workload-groups" "ClusterRole") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stencil.clusterMetadata" (list . ":gang-status") | nindent 2 }}
rules:
  - apiGroups: [stencil.sh]
    resources: [podgroups/status, queues/status]
    verbs: [patch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups/status]
    verbs: [patch]
---
{{ include "stencil.binding" (list . ":gang-status" "ClusterRole") }}
{{- if eq .Values.schedulerName "stencil" }}
---
# Those who may run workloads in a namespace may write its PodGroups.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stencil.clusterMetadata" (list . ":aggregate-to-edit") | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [stencil.sh]
    resources: [podgroups]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stencil.clusterMetadata" (list . ":aggregate-to-view") | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [stencil.sh]
    resources: [podgroups, queues, nodeshards, reservations]
    verbs: [get, list, watch]
---
# Bound to nobody: it is for those who divide the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "stencil.clusterMetadata" (list . ":editor") | nindent 2 }}
rules:
  - apiGroups: [stencil.sh]
    resources: [podgroups, queues, nodeshards]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
