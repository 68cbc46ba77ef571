# A pod of a typical web Deployment with a mesh sidecar, as its API server would show it.
apiVersion: v1
kind: Pod
metadata:
  generateName: storefront-7c9d8f6b5d-
  labels:
    app.kubernetes.io/name: storefront
    app.kubernetes.io/instance: storefront-production
    app.kubernetes.io/version: 4.18.2
    app.kubernetes.io/managed-by: Helm
    pod-template-hash: 7c9d8f6b5d
  annotations:
    checksum/config: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
    kubectl.kubernetes.io/default-container: web
    prometheus.io/port: "9090"
    prometheus.io/scrape: "true"
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: storefront-7c9d8f6b5d, uid: 3b0c7a52-1f6e-4d0a-9c57-6a1f0e2d8b41, controller: true}
spec:
  nodeName: node-17
  serviceAccountName: default
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
  - name: web
    image: registry.example.com/shop/storefront:4.18.2
    args: [--config=/etc/storefront/config.yaml, --listen=:8080]
    env:
    - {name: LOG_LEVEL, value: info}
    - {name: CATALOG_URL, value: "http://catalog.shop.svc:8080"}
    - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.monitoring.svc:4317"}
    - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {name: storefront, key: password}}}
    ports:
    - {name: http, containerPort: 8080}
    - {name: metrics, containerPort: 9090}
    resources:
      requests: {cpu: 250m, memory: 256Mi}
      limits: {memory: 512Mi}
    readinessProbe: {httpGet: {path: /ready, port: http}}
    livenessProbe: {httpGet: {path: /health, port: http}}
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    volumeMounts:
    - {name: config, mountPath: /etc/storefront}
    - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  - name: proxy
    image: registry.example.com/mesh/proxy:1.24.1
    env:
    - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
    resources:
      requests: {cpu: 50m, memory: 64Mi}
      limits: {memory: 128Mi}
    volumeMounts:
    - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  volumes:
  - {name: config, configMap: {name: storefront}}
  - name: token
    projected:
      sources:
      - serviceAccountToken: {path: token, expirationSeconds: 3607}
      - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
status:
  phase: Running
  hostIP: 192.0.2.17
  podIP: 198.51.100.23
  startTime: "2026-01-05T09:00:00Z"
  conditions:
  - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-05T09:00:00Z"}
  - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: "2026-01-05T09:00:02Z"}
  - {type: Initialized, status: "True", lastTransitionTime: "2026-01-05T09:00:02Z"}
  - {type: ContainersReady, status: "True", lastTransitionTime: "2026-01-05T09:00:09Z"}
  - {type: Ready, status: "True", lastTransitionTime: "2026-01-05T09:00:09Z"}
  containerStatuses:
  - name: web
    image: registry.example.com/shop/storefront:4.18.2
    imageID: registry.example.com/shop/storefront@sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae
    containerID: containerd://fcde2b2edba56bf408601fb721fe9b5c338d10ee429ea04fae5511b68fbf8fb9
    ready: true
    started: true
    restartCount: 0
    state: {running: {startedAt: "2026-01-05T09:00:04Z"}}
    allocatedResources: {cpu: 250m, memory: 256Mi}
    resources:
      requests: {cpu: 250m, memory: 256Mi}
      limits: {memory: 512Mi}
  - name: proxy
    image: registry.example.com/mesh/proxy:1.24.1
    imageID: registry.example.com/mesh/proxy@sha256:baa5a0964d3320fbc0c6a922140453c8513ea24ab8fd0577034804a967248096
    containerID: containerd://7d865e959b2466918c9863afca942d0fb89d7c9ac0c99bafc3749504ded97730
    ready: true
    started: true
    restartCount: 0
    state: {running: {startedAt: "2026-01-05T09:00:03Z"}}
    allocatedResources: {cpu: 50m, memory: 64Mi}
    resources:
      requests: {cpu: 50m, memory: 64Mi}
      limits: {memory: 128Mi}
