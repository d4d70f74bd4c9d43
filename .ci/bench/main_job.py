"""The main job beside the shell pipeline that it replaces, and the commands that mostly wait for Helm."""

import shutil
from pathlib import Path

from harness import CORPUS, CRDPACK, Bench, Command, Step, in_turn, nothing, table

# Name, version, and the value that turns the chart's CRDs off.
CHARTS = [
    ("external-secrets", "1.3.1", "installCRDs=false"),
    ("kyverno", "3.7.0", "crds.install=false"),
    ("kube-prometheus-stack", "82.14.1", "crds.enabled=false"),
]

PIPELINE = r"""
set -eo pipefail
cd work
helm pull "$1" --repo "$2" --version "$3" --untar
helm template "$1" "$1" --kube-version 1.34.0 --include-crds > all.yaml
mkdir -p "$1/crds"
(cd "$1/crds" && yq-go 'select(.kind == "CustomResourceDefinition")' -s '.metadata.name + ".yaml"' ../../all.yaml)
helm template "$1" "$1" --kube-version 1.34.0 --include-crds --set "$4" > /dev/null
helm lint "$1" --kube-version 1.34.0 --set "$4"
helm package "$1" --destination dist
"""


def archive(name: str, version: str) -> Path:
    return CORPUS / f"charts/{name}-{version}.tgz"


def template(chart: Path, *flags: str) -> Command:
    return ["helm", "template", "bench", chart, "--kube-version=1.34.0", "--include-crds", *flags]


def measure(bench: Bench, name: str, version: str, off: str) -> list[str]:
    work = bench.scratch / "work"
    init: Command = [CRDPACK, "-C", work, "init", name, "--repo", bench.url, "--version", version]
    sync: Command = [CRDPACK, "-C", work, "sync", "--locked"]
    package: Command = [CRDPACK, "-C", work, "package"]

    def empty() -> None:
        for folder in ["work", "cache", "home"]:
            bench.fresh(folder)

    def lock_only() -> None:
        bench.fresh("cache")
        for generated in ["chart/crds", "chart/charts/crdpack-crds", "dist"]:
            shutil.rmtree(work / generated, ignore_errors=True)

    def checkout() -> None:
        bench.fresh("cache")
        shutil.rmtree(work / "dist", ignore_errors=True)

    pipeline, floor, created, locked, fresh = in_turn(
        (lambda: bench.run(["bash", "-c", PIPELINE, "pipeline", name, bench.url, version, off]), empty),
        (lambda: bench.run(template(archive(name, version), "--set", off)), nothing),
        (lambda: [bench.run(init), bench.run(package)], empty),
        (lambda: [bench.run(sync), bench.run(package)], lock_only),
        (lambda: bench.run(package), checkout),
    )
    empty()
    init_mb = bench.peak_mb(init)
    checkout()
    return [
        f"{pipeline:.2f} s",
        f"{floor:.2f} s",
        f"{fresh:.2f} s",
        f"{pipeline / fresh:.1f}",
        f"{locked:.2f} s",
        f"{pipeline / locked:.1f}",
        f"{created:.2f} s",
        f"{pipeline / created:.1f}",
        f"{bench.peak_mb(package):.0f} MB",
        f"{init_mb:.0f} MB",
    ]


def main_job(bench: Bench) -> None:
    for name, version, _ in CHARTS:
        shutil.copy(archive(name, version), bench.site)
    bench.run(["helm", "repo", "index", bench.site])
    labels = [
        "Shell pipeline",
        "One Helm render, without the CRDs",
        "`package` in a fresh checkout",
        "… times faster than the pipeline",
        "`sync` and `package` from a lock alone",
        "… times faster than the pipeline",
        "`init` and `package`, from nothing",
        "… times faster than the pipeline",
        "Peak memory of `package`",
        "Peak memory of `init`",
    ]
    columns = [measure(bench, *chart) for chart in CHARTS]
    table("The main job", [""] + [f"{name} {version}" for name, version, _ in CHARTS], list(zip(labels, *columns)))


def beyond_helm(bench: Bench) -> None:
    old, new = archive("kyverno", "3.6.2"), archive("kyverno", "3.7.0")

    # A Helm that only prints what the real one rendered leaves crdpack's own share.
    replay = bench.fresh("replay")
    for chart in [old, new]:
        bench.run(["bash", "-c", '"${@:2}" > "$1"', "render", replay / chart.stem, *template(chart)])
    script = f'#!/bin/bash\nif head -c 4096 "${{@: -1}}" | grep -aq "v1.16"; then cat {replay / old.stem}; else cat {replay / new.stem}; fi\n'
    (replay / "helm").write_text(script)
    (replay / "helm").chmod(0o755)

    def row(label: str, charts: list[Path], command: str) -> list[str]:
        steps: list[Step] = [
            lambda: [bench.run(template(chart)) for chart in charts],
            lambda: bench.run([CRDPACK, command, *charts], codes=(0, 1)),
            lambda: bench.run([CRDPACK, "--helm", replay / "helm", command, *charts], codes=(0, 1)),
        ]
        render, whole, own = in_turn(*((step, nothing) for step in steps))
        return [label, f"{render:.2f} s", f"{whole:.2f} s", f"{own:.2f} s", f"{own / render:.0%}"]

    rows = [row("`verify` kyverno 3.7.0", [new], "verify"), row("`diff` kyverno 3.6.2 and 3.7.0", [old, new], "diff")]
    table("Beyond Helm's renders", ["", "Helm alone", "The command", "crdpack's share", "Of Helm's time"], rows)
