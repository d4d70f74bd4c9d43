apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: widget-operator
  namespace: argocd
  annotations:
    argocd.argoproj.io/sync-wave: "0"
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  sources:
    - repoURL: https://charts.example.com
      chart: widget-operator
      targetRevision: 0.2.0
      helm:
        valueFiles: [$values/values/widget-operator.yaml]
    - repoURL: https://git.example.com/platform/gitops.git
      targetRevision: main
      ref: values
  destination:
    server: https://kubernetes.default.svc
    namespace: widgets
  syncPolicy:
    automated: {prune: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
