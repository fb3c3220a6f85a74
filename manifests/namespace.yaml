apiVersion: v1
kind: Namespace
metadata:
  name: unitscale
  labels:
    pod-security.kubernetes.io/enforce: restricted
