"""How the time of `verify` grows with the webhooks and the objects of one release."""

from collections.abc import Callable
from functools import partial

from harness import CRDPACK, Bench, in_turn, nothing, table

WORKLOAD = """\
apiVersion: v1
kind: ServiceAccount
metadata: {name: app-#}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: app-#}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [create, update]}
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: app-#}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: app-#}
subjects: [{kind: ServiceAccount, name: app-#, namespace: home}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app-#}
spec:
  selector: {matchLabels: {app: app-#}}
  template:
    metadata: {labels: {release: demo, app: app-#}}
    spec:
      serviceAccountName: app-#
      containers:
      - name: main
        image: example.com/app:1
        ports: [{name: webhook, containerPort: 9443}]
        volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: app-#-tls}}]
---
apiVersion: v1
kind: Service
metadata: {name: app-#}
spec:
  selector: {release: demo, app: app-#}
  ports: [{port: 443, targetPort: webhook}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: app-#}
spec:
  podSelector: {matchLabels: {release: demo, app: app-#}}
  ingress: [{ports: [{port: 9443}]}]
---
"""
CERTIFICATE = """\
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: app-#}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: app-#}
spec: {secretName: app-#-tls, dnsNames: [app-#.home.svc], issuerRef: {name: app-#}}
---
"""
CONFIGURATION = "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration\nmetadata: {%s}\nwebhooks:\n"
WEBHOOK = """\
- name: app-#.example.com
  sideEffects: None
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: app-#, namespace: home}
  rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [kind#s]}]
"""
INJECTED = CONFIGURATION % "name: app-#, annotations: {cert-manager.io/inject-ca-from: home/app-#}" + WEBHOOK + "---\n"
SETTINGS = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app-#}\ndata: {size: large}\n---\n"


def copies(template: str, count: int) -> str:
    return "".join(template.replace("#", str(index)) for index in range(count))


def issued(count: int) -> str:
    return copies(WORKLOAD + CERTIFICATE + INJECTED, count)


def made_at_run_time(count: int) -> str:
    return copies(WORKLOAD, count) + CONFIGURATION % "name: all" + copies(WEBHOOK, count)


def objects(count: int) -> str:
    return copies(WORKLOAD + CERTIFICATE + INJECTED + SETTINGS, count // 10)


def releases(bench: Bench) -> None:
    inputs: list[tuple[str, int, Callable[[int], str]]] = [
        ("webhooks on separate Services, with cert-manager", 500, issued),
        ("webhooks on separate Services, in one configuration, that make their certificates", 500, made_at_run_time),
        ("objects", 10_000, objects),
    ]
    rows = []
    for label, count, release in inputs:
        steps = []
        for size in [count // 10, count]:
            file = bench.scratch / f"release-{size}.yaml"
            file.write_text(release(size))
            steps.append((partial(bench.run, [CRDPACK, "verify", "--manifests", file, "-n", "home", "--strict"]), nothing))
        tenth, whole = in_turn(*steps)
        rows.append([f"{count:,} {label}", f"{tenth:.3f} s", f"{whole:.3f} s", f"{whole / tenth:.1f}"])
    table("Large releases", ["`verify --manifests`", "A tenth", "All", "Ratio"], rows)
