apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: pytorch}
webhooks:
- name: validator.pytorchjob.training-operator.kubeflow.org
  clientConfig: {url: "https://${ADDRESS}/validate-kubeflow-org-v1-pytorchjob", caBundle: "${CA}"}
  rules: [{apiGroups: [kubeflow.org], apiVersions: [v1], resources: [pytorchjobs], operations: [CREATE, UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None
