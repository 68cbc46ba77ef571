# The fleet fills these in. They are installed empty so that it needs no right to create them, which
# RBAC cannot limit to one name.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: shardfleet
  annotations:
    admissions.enforcer/disabled: "true" # Or AKS would exempt any namespace with a label that a tenant can set.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: shardfleet
  annotations:
    admissions.enforcer/disabled: "true"
---
apiVersion: v1
kind: Secret
metadata:
  name: shardfleet-webhook-certificates
  namespace: shardfleet-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: shardfleet-coverage
  namespace: shardfleet-system
  labels: {shardfleet.dev/notice: "true"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: shardfleet-demands
  namespace: shardfleet-system
  labels: {shardfleet.dev/notice: "true"}
---
apiVersion: v1
kind: Service
metadata:
  name: shardfleet-webhook
  namespace: shardfleet-system
spec:
  selector: {app.kubernetes.io/name: shardfleet}
  ports:
  - {name: https, port: 443, targetPort: 9443}
