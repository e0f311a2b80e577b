# What the manual's commands take to exist.
{apiVersion: v1, kind: Namespace, metadata: {name: team-a, labels: {stencil.sh/scheduling: enabled}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: team-b, labels: {tier: batch}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: chat}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: team-a}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: app, resources: {requests: {cpu: "40"}}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: team-a}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      schedulerName: stencil
      containers: [{name: db, image: app}]
