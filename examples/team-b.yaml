# A quota that selects namespaces by annotation, and counts an extended resource.
apiVersion: shardfleet.dev/v1alpha1
kind: ClusterQuota
metadata:
  name: team-b
spec:
  selector:
    annotations: {example.com/owner: team-b}
  hard:
    pods: "10"
    requests.cpu: "32"
    requests.nvidia.com/gpu: "32"
---
apiVersion: v1
kind: Namespace
metadata:
  name: team-b-serving
  annotations: {example.com/owner: team-b}
---
apiVersion: v1
kind: Namespace
metadata:
  name: team-b-training
  annotations: {example.com/owner: team-b}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
  namespace: team-b-serving
spec:
  replicas: 2
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      containers:
      - name: cache
        image: redis:8
        resources:
          requests: {cpu: 500m, memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trainer
  namespace: team-b-training
spec:
  replicas: 2
  selector:
    matchLabels: {app: trainer}
  template:
    metadata:
      labels: {app: trainer}
    spec:
      containers:
      - name: trainer
        image: python:3.13
        command: [sleep, infinity]
        resources:
          requests: {cpu: "4", memory: 16Gi}
          limits: {nvidia.com/gpu: "2"}
