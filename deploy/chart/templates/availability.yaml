apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "stencil.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "stencil.selector" . | nindent 6 }}
---
# As for kube-scheduler: on a busy API server, a renewal of the Lease must not queue behind the binds.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "stencil.clusterMetadata" (list . "-leader-election") | nindent 2 }}
spec:
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: 150
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            namespace: stencil-system
            name: {{ include "stencil.name" . }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [stencil-system]
          verbs: [get, create, update]
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "stencil.clusterMetadata" (list . "-non-preempting") | nindent 2 }}
value: 1000000000
preemptionPolicy: Never
description: For Stencil's own pods, which other pods wait for. They go first, and evict nobody.
{{- end }}
