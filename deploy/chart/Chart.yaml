apiVersion: v2
name: stencil
description: A Kubernetes scheduler that places the pods of one template from one shared ranking of the nodes
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.34.0-0"
home: https://github.com/stencil-scheduler/stencil
keywords: [scheduler, admission, batch]
