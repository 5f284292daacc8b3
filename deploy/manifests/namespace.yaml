apiVersion: v1
kind: Namespace
metadata:
  name: podledger
  labels:
    pod-security.kubernetes.io/enforce: restricted
