apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - crd.yaml
  - rbac.yaml
  - user-roles.yaml
  - controller.yaml
  # Optional rights to write:
  # - features/routing.yaml
  # - features/steering.yaml
  # - features/ray-service.yaml
  # - features/storm-service.yaml
  # - features/dynamo-graph.yaml
images:
  # Build the image from the Dockerfile, push it, and name it here.
  - {name: unitscale, newName: unitscale}
