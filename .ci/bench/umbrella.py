"""`verify --umbrella` beside the Helm renders of its packages, spread over the cores."""

import concurrent.futures
import json
import os
import shutil
import subprocess
from pathlib import Path
from statistics import median

from harness import CORPUS, CRDPACK, Bench, Command, nothing, rounds, table

HEAVY = ["external-secrets-1.3.1"]
# The newest release of each chart in the corpus that renders with no values.
MIXED = [
    "argo-cd-9.4.2",
    "base-1.29.0",
    "capsule-0.7.1",
    "cert-manager-v1.19.1",
    "eck-operator-3.3.1",
    "external-secrets-1.3.1",
    "gatekeeper-3.22.0",
    "ingress-nginx-4.14.1",
    "istiod-1.28.3",
    "keda-2.18.0",
    "kube-prometheus-stack-82.14.1",
    "kyverno-3.7.0",
    "metallb-0.16.1",
    "metrics-server-3.13.0",
    "opentelemetry-operator-0.122.0",
    "secrets-store-csi-driver-1.6.0",
    "vault-secrets-operator-1.0.0",
    "velero-12.0.0",
]


def write_umbrella(bench: Bench, archives: list[Path]) -> Path:
    """A chart with one HelmRelease for each archive, all from one repository."""
    site = bench.fresh("site/umbrella")
    for archive in set(archives):
        shutil.copy(archive, site)
    bench.run(["helm", "repo", "index", site])
    source = {"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "HelmRepository", "metadata": {"name": "charts"}, "spec": {"url": f"{bench.url}/umbrella"}}
    documents: list[object] = [source]
    for index, archive in enumerate(archives):
        name, version = archive.stem.rsplit("-", 1)
        chart = {"spec": {"chart": name, "version": version, "sourceRef": {"kind": "HelmRepository", "name": "charts"}}}
        spec = {"releaseName": f"p{index}", "targetNamespace": f"p{index}", "chart": chart}
        documents.append({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": f"p{index}"}, "spec": spec})
    top = bench.fresh("umbrella/templates").parent
    (top / "Chart.yaml").write_text("apiVersion: v2\nname: umbrella\nversion: 1.0.0\n")
    (top / "templates/all.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
    return top


def measure(bench: Bench, label: str, charts: list[str], count: int) -> list[str]:
    archives = [CORPUS / f"charts/{charts[index % len(charts)]}.tgz" for index in range(count)]
    verify: Command = [CRDPACK, "verify", write_umbrella(bench, archives), "--umbrella"]
    renders: list[Command] = [
        ["helm", "template", f"p{index}", archive, f"--namespace=p{index}", "--kube-version=1.34.0", "--include-crds"]
        for index, archive in enumerate(archives)
    ]

    def render_all() -> None:
        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(bench.run, renders))

    # A package that is not verified takes no time, and would flatter the ratio.
    report = bench.run([*verify, "--format=json"], codes=(0, 1), stdout=subprocess.PIPE)
    if any(finding["check"] == "package-unverified" for finding in json.loads(report)["findings"]):
        raise SystemExit(f"a package was not verified in: {label}")
    floors, times = rounds((render_all, nothing), (lambda: bench.run(verify, codes=(0, 1)), lambda: bench.fresh("cache")))
    # The host's speed drifts, so each run is compared with the renders just before it.
    ratios = [time / floor for floor, time in zip(floors, times)]
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    return [label, f"{median(floors):.2f} s", f"{median(times):.2f} s", f"{median(ratios):.2f}", spread, f"{bench.peak_mb(verify):.0f} MB"]


def umbrella(bench: Bench) -> None:
    rows = [
        measure(bench, "10 × external-secrets", HEAVY, 10),
        measure(bench, "40 × external-secrets", HEAVY, 40),
        measure(bench, f"40 of {len(MIXED)} charts", MIXED, 40),
    ]
    table("Umbrellas", ["", "Helm's renders", "`verify --umbrella`", "Ratio", "Its range", "Memory"], rows)
