"""Prints the tables of docs/benchmarks.md. Arguments name the parts to run; none means all."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import comparing
import keeper
import main_job
import rehearsal
import releases
import review
import scale
import umbrella
from harness import CORPUS, Bench

PARTS: list[Callable[[Bench], None]] = [
    main_job.main_job,
    main_job.beyond_helm,
    comparing.comparisons,
    scale.crds,
    releases.releases,
    scale.indexes,
    scale.download,
    umbrella.umbrella,
    umbrella.umbrella_diff,
    review.review,
    review.changed_objects,
    scale.status,
    keeper.keeper,
    rehearsal.rehearsal,
]


def main(wanted: list[str]) -> None:
    names = [part.__name__ for part in PARTS]
    if not set(wanted) <= set(names):
        raise SystemExit(f"the parts are: {' '.join(names)}")
    if not (CORPUS / "charts").exists():
        raise SystemExit(f"the corpus of real charts is missing from {CORPUS}; run `make corpus`")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        for part in PARTS:
            if not wanted or part.__name__ in wanted:
                part(bench)


main(sys.argv[1:])
