resources:
  - ../deploy
