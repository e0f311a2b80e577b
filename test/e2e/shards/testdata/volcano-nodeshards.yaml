# The fields of Volcano's NodeShard that a hand-over uses.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeshards.shard.volcano.sh
spec:
  group: shard.volcano.sh
  names: {kind: NodeShard, plural: nodeshards}
  scope: Cluster
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [nodesDesired]
              properties:
                nodesDesired: {type: array, items: {type: string}}
            status:
              type: object
              properties:
                nodesInUse: {type: array, items: {type: string}}
