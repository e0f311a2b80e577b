admission:
  mutations:
  - name: team
    when: "'team' in namespaceObject.metadata.labels"
    labels:
      example.com/team: namespaceObject.metadata.labels['team']
  validations:
  - name: pinned-images
    kinds: [Pod]
    checks:
    - expression: object.spec.containers.all(c, !c.image.endsWith(':latest'))
      message: pin each image to a version
