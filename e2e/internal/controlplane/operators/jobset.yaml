# The operator's webhooks for JobSets. Those for pods serve only exclusive placement, and are left out.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: jobset}
webhooks:
- name: mjobset.kb.io
  clientConfig: {url: "https://${ADDRESS}/mutate-jobset-x-k8s-io-v1alpha2-jobset", caBundle: "${CA}"}
  rules: [{apiGroups: [jobset.x-k8s.io], apiVersions: [v1alpha2], resources: [jobsets], operations: [CREATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: jobset}
webhooks:
- name: vjobset.kb.io
  clientConfig: {url: "https://${ADDRESS}/validate-jobset-x-k8s-io-v1alpha2-jobset", caBundle: "${CA}"}
  rules: [{apiGroups: [jobset.x-k8s.io], apiVersions: [v1alpha2], resources: [jobsets], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
