# A head, two workers, and the pod that submits the program. It needs KubeRay.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: squares
  namespace: team-a-dev
  labels:
    shardfleet.dev/queue: main
spec:
  entrypoint: >-
    python -c "import ray; f = ray.remote(lambda n: n * n); print(ray.get([f.remote(n) for n in range(10)]))"
  shutdownAfterJobFinishes: true
  submitterConfig: {backoffLimit: 0}
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
          - name: ray
            image: rayproject/ray:2.52.0
            resources:
              limits: {cpu: 1, memory: 4Gi}
    workerGroupSpecs:
    - groupName: workers
      replicas: 2
      template:
        spec:
          containers:
          - name: ray
            image: rayproject/ray:2.52.0
            resources:
              limits: {cpu: 1, memory: 1Gi}
