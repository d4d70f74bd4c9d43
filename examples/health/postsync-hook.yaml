# Fails an Argo CD sync unless the release, and what it depends on, becomes healthy.
#
# From the package's folder, make the two things that it needs, and commit them beside it:
#   crdpack status --print-role --service-account status-gate > gate-rbac.yaml
#   kubectl create configmap status-gate --from-file=kptfile --from-file=release.yaml --dry-run=client -o yaml
#
# release.yaml is the rendered release. Only each object's apiVersion, kind, name, namespace and hook
# annotations are used, so cut it down to those; above all, leave out the data of Secrets.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: status-gate
---
apiVersion: batch/v1
kind: Job
metadata:
  name: status-gate
  annotations:
    argocd.argoproj.io/hook: PostSync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
spec:
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: status-gate
      restartPolicy: Never
      containers:
        - name: status
          # Your own image with the crdpack binary; it needs neither Helm nor kubectl.
          image: registry.example.com/crdpack:0.1.0
          command: [crdpack]
          args: [status, --manifests=release.yaml, --wait, --timeout=10m]
          workingDir: /package
          volumeMounts:
            - {name: package, mountPath: /package, readOnly: true}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: package
          configMap: {name: status-gate}
