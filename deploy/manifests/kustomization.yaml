apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, tokenwatch.yaml]
images:
  - name: tokenwatch
    # Put your registry in front, and give the tag that you pushed there.
    newName: tokenwatch
    newTag: "0.1.0"
