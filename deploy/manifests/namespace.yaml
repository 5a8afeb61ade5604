apiVersion: v1
kind: Namespace
metadata:
  name: tokenwatch
  labels:
    pod-security.kubernetes.io/enforce: restricted
