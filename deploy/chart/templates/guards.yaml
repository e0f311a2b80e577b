{{- /*
These narrow what the install itself grants, where RBAC cannot. They are not among
the rules of "stencil policies", which neither softens nor removes them.
*/ -}}
{{- define "stencil.guardBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "stencil.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "stencil.name" (index . 0) }}{{ index . 1 }}
  validationActions: [Deny]
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "stencil.clusterMetadata" (list . "-own-node-fields") | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes]
  matchConditions:
    - name: by-stencil
      expression: request.userInfo.username == 'system:serviceaccount:stencil-system:{{ include "stencil.name" . }}'
  validations:
    - message: Stencil may change only its own labels and annotations of a node
      expression: >-
        object.?spec == oldObject.?spec &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
    - message: Stencil may change no label of a node but stencil.sh/shard
      expression: >-
        [object, oldObject].all(node, node.metadata.?labels.orValue({}).all(key,
        key == 'stencil.sh/shard' ||
        object.metadata.?labels[?key] == oldObject.metadata.?labels[?key]))
    - message: Stencil may change no annotation of a node but those of shards and of the GPU lock
      expression: >-
        [object, oldObject].all(node, node.metadata.?annotations.orValue({}).all(key,
        key in ['hami.io/mutex.lock', 'stencil.sh/gpu-lock-owner', 'stencil.sh/shard-record'] ||
        key.startsWith('shard-released.stencil.sh/') ||
        object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key]))
---
{{ include "stencil.guardBinding" (list . "-own-node-fields") }}
{{- if not .Values.priorityClassName }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "stencil.clusterMetadata" (list . "-own-priority-class") | nindent 2 }}
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [stencil-system]}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  validations:
    - message: the priority class {{ include "stencil.priorityClass" . }} is only for Stencil's own pods, in stencil-system
      expression: object.spec.?priorityClassName.orValue('') != '{{ include "stencil.priorityClass" . }}'
---
{{ include "stencil.guardBinding" (list . "-own-priority-class") }}
{{- end }}
