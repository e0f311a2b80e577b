# Records every write by Stencil's ServiceAccount, and nothing else.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    users: ["system:serviceaccount:stencil-system:stencil"]
    verbs: [create, update, patch, delete, deletecollection]
