apiVersion: config.stencil.sh/v1alpha1
kind: Configuration
