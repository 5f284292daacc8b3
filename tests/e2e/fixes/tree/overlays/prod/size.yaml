apiVersion: apps/v1
kind: Deployment
metadata:
  name: patched
spec:
  template:
    spec:
      containers:
        - name: app
          resources:
            requests:
              memory: 3Gi # prod is busier
