"""What comparing every object of a release adds to comparing its CRDs."""

import subprocess
from pathlib import Path

from harness import CRDPACK, Bench, Step, in_turn, nothing, table
from main_job import archive, template

PAIRS = [("external-secrets", "1.2.1", "1.3.1"), ("kyverno", "3.6.2", "3.7.0"), ("cert-manager", "v1.18.2", "v1.19.1")]


def rendered(bench: Bench, chart: Path) -> tuple[Path, Path]:
    """Files of all that the chart renders, and of its CRDs alone."""
    stream = bench.run(template(chart, "--set=installCRDs=true"), stdout=subprocess.PIPE).decode()
    crds = [document for document in stream.split("\n---\n") if "\nkind: CustomResourceDefinition\n" in document]
    files = bench.scratch / f"{chart.stem}.all.yaml", bench.scratch / f"{chart.stem}.crds.yaml"
    files[0].write_text(stream)
    files[1].write_text("\n---\n".join(crds))
    return files


def measure(bench: Bench, name: str, old: str, new: str) -> list[str]:
    charts = archive(name, old), archive(name, new)
    everything, crds = zip(*(rendered(bench, chart) for chart in charts))

    def diff(sides: tuple[Path, ...]) -> tuple[Step, Step]:
        return (lambda: bench.run([CRDPACK, "diff", *sides, "--set=installCRDs=true"], codes=(0, 1))), nothing

    whole, with_objects, without = in_turn(diff(charts), diff(everything), diff(crds))
    added = with_objects - without
    return [f"{name} {old} and {new}", f"{whole:.2f} s", f"{added * 1000:.0f} ms", f"{added / (whole - added):.1%}"]


def comparisons(bench: Bench) -> None:
    rows = [measure(bench, *pair) for pair in PAIRS]
    table("Comparing the whole release", ["", "`diff`", "The other objects", "They add"], rows)
