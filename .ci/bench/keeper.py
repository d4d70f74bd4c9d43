"""What the keeper costs Helm on a cluster that has many CRDs of other charts."""

import json
import os
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cluster import control_plane
from harness import CRDPACK, Bench, Command, table
from main_job import archive
from scale import SAMPLE, write_crds

CHARTS = [SAMPLE, archive("keda", "2.18.0"), archive("external-secrets", "1.3.1")]
HELMS = {"3": "helm3", "4": "helm4"}
RUNS = 3
STORED = 10_000


@dataclass
class Cost:
    megabytes: float
    seconds: float

    def __str__(self) -> str:
        return f"{self.megabytes:.0f} MB, {self.seconds:.1f} s"


def upgrade(bench: Bench, helm: str, chart: Path) -> Cost:
    """Helm's peak memory and processor time."""
    # Helm decodes every stored revision, so a growing history would count against whichever chart comes later.
    command: Command = [helm, "upgrade", "bench", chart, "--history-max=2"]
    process = subprocess.Popen(command, cwd=bench.scratch, env=bench.env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{helm} could not upgrade to {chart}")
    return Cost(usage.ru_maxrss * 1.024 / 1000, usage.ru_utime + usage.ru_stime)


def median_upgrade(bench: Bench, helm: str, chart: Path) -> Cost:
    costs = [upgrade(bench, helm, chart) for _ in range(RUNS)]
    return Cost(statistics.median(cost.megabytes for cost in costs), statistics.median(cost.seconds for cost in costs))


def measure(bench: Bench, helm: str, upstream: Path, package: Path) -> list[str]:
    bench.run([helm, "install", "bench", upstream])
    plain = median_upgrade(bench, helm, upstream)
    move = upgrade(bench, helm, package)
    later = median_upgrade(bench, helm, package)
    manifest = bench.run([helm, "get", "manifest", "bench"], stdout=subprocess.PIPE)
    added = [file.stem for file in package.glob("**/crds/*.*.yaml") if "templates" not in file.parts]
    if not added or manifest.count(b"crdpack.dev/digest:") != len(added):
        raise SystemExit(f"the keeper of {package} did not render its CRDs")
    bench.run([helm, "uninstall", "bench"])
    bench.run(["kubectl", "delete", "crd", *added])
    return [str(plain), str(later), f"{later.megabytes / plain.megabytes:.2f}, {later.seconds / plain.seconds:.2f}", str(move)]


def package_with(bench: Bench, name: str, fields: list[str]) -> Path:
    """A package whose one CRD has these fields."""
    spec = {"type": "object", "properties": {field: {"type": "string"} for field in fields}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "items.bench.example.com"},
        "spec": {
            "group": "bench.example.com",
            "scope": "Cluster",
            "names": {"kind": "Item", "plural": "items"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
    (bench.fresh("items/crds") / "items.json").write_text(json.dumps(crd))
    (bench.scratch / "items/Chart.yaml").write_text("apiVersion: v2\nname: items\nversion: 1.0.0\n")
    package = bench.fresh(f"packages/{name}")
    bench.run([CRDPACK, "-C", package, "init", bench.scratch / "items", "--name=bench", "--namespace=default"])
    return package / "chart"


def dropped_field(bench: Bench) -> list[list[str]]:
    """No object has the field, so the keeper reads them all."""
    with_field, without = package_with(bench, "with", ["used", "unused"]), package_with(bench, "without", ["used"])
    bench.run([HELMS["4"], "install", "bench", with_field])
    items = [
        {"apiVersion": "bench.example.com/v1", "kind": "Item", "metadata": {"name": f"item-{index}"}, "spec": {"used": "x" * 500}}
        for index in range(STORED)
    ]
    (bench.scratch / "items.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    bench.run(["kubectl", "create", "--validate=false", "-f", "items.json"])
    unchanged = upgrade(bench, HELMS["4"], with_field)
    return [[str(unchanged), str(upgrade(bench, HELMS["4"], without))]]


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
    table(f"The keeper, beside {count} CRDs", ["", "Helm", "Upstream's chart", "The package", "Ratios", "The move"], rows)
    with control_plane(bench):
        table(f"The keeper, with {STORED} stored objects", ["No field is dropped", "A field is dropped"], dropped_field(bench))
