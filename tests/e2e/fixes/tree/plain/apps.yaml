# Pending for a typo, and far too large.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lost
spec:
  replicas: 1
  selector:
    matchLabels: {app: lost}
  template:
    metadata:
      labels: {app: lost}
    spec:
      nodeSelector:
        disk: sdd # fast
      containers:
        - name: app
          image: app:1
          resources: {requests: {cpu: 100m, memory: 64Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: plain
spec:
  replicas: 1
  selector:
    matchLabels: {app: plain}
  template:
    metadata:
      labels: {app: plain}
    spec:
      containers:
        - name: app
          image: app:1
          resources:
            requests:
              cpu: "2"
              memory: 2Gi # a guess
            limits:
              memory: 4Gi
