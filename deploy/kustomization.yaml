# The kustomize base. An overlay names the image that you pushed:
#
#   images:
#     - name: registry.example.com/stencil
#       newName: <your repository>
#       newTag: <your tag>
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - install.yaml
