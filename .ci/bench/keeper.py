"""What the keeper costs Helm on a cluster that has many CRDs of other charts."""

import statistics
import subprocess
from pathlib import Path

from cluster import control_plane
from harness import CRDPACK, Bench, Command, table
from main_job import archive
from scale import SAMPLE, write_crds

CHARTS = [SAMPLE, archive("keda", "2.18.0"), archive("external-secrets", "1.3.1")]
HELMS = {"3": "helm3", "4": "helm4"}
RUNS = 3


def upgrade_mb(bench: Bench, helm: str, chart: Path) -> float:
    command: Command = [helm, "upgrade", "bench", chart]
    return bench.peak_mb(command, codes=(0,))


def measure(bench: Bench, helm: str, upstream: Path, package: Path) -> list[str]:
    def crds() -> set[str]:
        return set(bench.run(["kubectl", "get", "crd", "--no-headers"], stdout=subprocess.PIPE).decode().splitlines())

    before = crds()
    bench.run([helm, "install", "bench", upstream])
    plain = statistics.median(upgrade_mb(bench, helm, upstream) for _ in range(RUNS))
    move = upgrade_mb(bench, helm, package)
    later = statistics.median(upgrade_mb(bench, helm, package) for _ in range(RUNS))
    added = [line.split()[0] for line in crds() - before]
    manifest = bench.run([helm, "get", "manifest", "bench"], stdout=subprocess.PIPE)
    if manifest.count(b"crdpack.dev/digest:") < len(added):
        raise SystemExit(f"the keeper of {package} did not render its CRDs")
    bench.run([helm, "uninstall", "bench"])
    bench.run(["kubectl", "delete", "crd", *added])
    return [f"{plain:.0f} MB", f"{later:.0f} MB", f"{later / plain:.2f}", f"{move:.0f} MB"]


def keeper(bench: Bench) -> None:
    packages = [bench.fresh(f"packages/{chart.stem}") for chart in CHARTS]
    for chart, package in zip(CHARTS, packages):
        bench.run([CRDPACK, "-C", package, "init", chart, "--name=bench", "--namespace=default"])
    unrelated = bench.fresh("unrelated")
    count = write_crds(unrelated, copies=4)
    with control_plane(bench):
        bench.run(["kubectl", "create", "--validate=false", "-f", unrelated])
        rows = [
            [" ".join(chart.stem.rsplit("-", 1)), major, *measure(bench, helm, chart, package / "chart")]
            for chart, package in zip(CHARTS, packages)
            for major, helm in HELMS.items()
        ]
    table(f"The keeper, beside {count} CRDs", ["", "Helm", "Upstream's chart", "The package", "Ratio", "The move to the package"], rows)
