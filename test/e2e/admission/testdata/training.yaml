# A kind with two versions, whose pod templates stand alone, in a list and in a map.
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
              workers: {type: array, items: {type: object, properties: {template: *template}}}
              roles: {type: object, additionalProperties: *template}
  - {name: v1, served: true, storage: false, schema: *schema}
