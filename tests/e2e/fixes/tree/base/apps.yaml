apiVersion: apps/v1
kind: Deployment
metadata:
  name: untouched
spec:
  replicas: 1
  selector:
    matchLabels: {app: untouched}
  template:
    metadata:
      labels: {app: untouched}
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: patched
spec:
  replicas: 1
  selector:
    matchLabels: {app: patched}
  template:
    metadata:
      labels: {app: patched}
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inline
spec:
  replicas: 1
  selector:
    matchLabels: {app: inline}
  template:
    metadata:
      labels: {app: inline}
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: operated
spec:
  replicas: 1
  selector:
    matchLabels: {app: operated}
  template:
    metadata:
      labels: {app: operated}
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
