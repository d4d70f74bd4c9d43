"""`verify --umbrella` and `diff --umbrella` beside the Helm renders that they need, spread over the cores."""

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

MOVES = [
    ("base-1.28.3", "base-1.29.0"),
    ("cert-manager-v1.18.2", "cert-manager-v1.19.1"),
    ("external-secrets-0.19.2", "external-secrets-0.20.1"),
    ("external-secrets-0.20.3", "external-secrets-0.20.4"),
    ("external-secrets-1.2.1", "external-secrets-1.3.1"),
    ("gatekeeper-3.21.1", "gatekeeper-3.22.0"),
    ("keda-2.17.3", "keda-2.18.0"),
    ("kyverno-3.6.2", "kyverno-3.7.0"),
    ("secrets-store-csi-driver-1.5.6", "secrets-store-csi-driver-1.6.0"),
    ("vault-secrets-operator-0.10.0", "vault-secrets-operator-1.0.0"),
]


def write_umbrella(bench: Bench, archives: list[Path], folder: str = "umbrella") -> Path:
    """A chart with one HelmRelease for each archive, all from one repository."""
    site = bench.site / "umbrella"
    site.mkdir(exist_ok=True)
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
    top = bench.fresh(f"{folder}/templates").parent
    (top / "Chart.yaml").write_text("apiVersion: v2\nname: umbrella\nversion: 1.0.0\n")
    (top / "templates/all.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
    return top


def archives_of(charts: list[str], count: int) -> list[Path]:
    return [CORPUS / f"charts/{charts[index % len(charts)]}.tgz" for index in range(count)]


def measure(bench: Bench, label: str, charts: list[str], count: int) -> list[str]:
    archives = archives_of(charts, count)
    bench.fresh("site/umbrella")
    return beside_renders(bench, label, [CRDPACK, "verify", write_umbrella(bench, archives), "--umbrella"], archives)


def beside_renders(bench: Bench, label: str, command: Command, archives: list[Path]) -> list[str]:
    renders: list[Command] = [
        ["helm", "template", f"p{index}", archive, f"--namespace=p{index}", "--kube-version=1.34.0", "--include-crds"]
        for index, archive in enumerate(archives)
    ]

    def render_all() -> None:
        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(bench.run, renders))

    # A package that is not verified takes no time, and would flatter the ratio.
    report = bench.run([*command, "--format=json"], codes=(0, 1), stdout=subprocess.PIPE)
    if any(finding["check"] == "package-unverified" for finding in json.loads(report)["findings"]):
        raise SystemExit(f"a package was not verified in: {label}")
    floors, times = rounds((render_all, nothing), (lambda: bench.run(command, codes=(0, 1)), lambda: bench.fresh("cache")))
    # The host's speed drifts, so each run is compared with the renders just before it.
    ratios = [time / floor for floor, time in zip(floors, times)]
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    return [label, f"{median(floors):.2f} s", f"{median(times):.2f} s", f"{median(ratios):.2f}", spread, f"{bench.peak_mb(command):.0f} MB"]


def umbrella(bench: Bench) -> None:
    rows = [
        measure(bench, "10 × external-secrets", HEAVY, 10),
        measure(bench, "40 × external-secrets", HEAVY, 40),
        measure(bench, f"40 of {len(MIXED)} charts", MIXED, 40),
    ]
    table("Umbrellas", ["", "Helm's renders", "`verify --umbrella`", "Ratio", "Its range", "Memory"], rows)


def umbrella_diff(bench: Bench) -> None:
    old, new = (archives_of([move[side] for move in MOVES], len(MOVES)) for side in (0, 1))
    rest = archives_of(MIXED, 40 - len(MOVES))
    bench.fresh("site/umbrella")
    diff: Command = [CRDPACK, "diff", write_umbrella(bench, old + rest, "old"), write_umbrella(bench, new + rest, "new"), "--umbrella"]
    row = beside_renders(bench, f"{len(MOVES)} of 40 packages move", diff, old + new)
    table("Comparing two umbrellas", ["", "Helm's renders", "`diff --umbrella`", "Ratio", "Its range", "Memory"], [row])
