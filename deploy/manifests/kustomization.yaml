apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, tokenwatch.yaml]
images:
  - name: tokenwatch
    # Put your registry in front, once you have pushed the image there.
    newName: tokenwatch
