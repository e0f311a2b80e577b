# Training has a pod template by itself, in a list, in a map, and in a list within a list.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: trainings.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Training, plural: trainings}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema: &schema
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              priority: {type: integer, default: 5}
              head: &template
                type: object
                properties:
                  metadata: {type: object, x-kubernetes-preserve-unknown-fields: true}
                  spec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      containers: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
              workers: &list {type: array, items: {type: object, properties: {template: *template}}}
              roles: {type: object, additionalProperties: *template}
              stages: {type: array, items: {type: object, properties: {in: *list}}}
  - {name: v1, served: true, storage: false, schema: *schema}
---
# Opaque has no schema to speak of.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: opaques.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Opaque, plural: opaques}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
