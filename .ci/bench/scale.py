"""How time and memory grow: with CRDs, indexes, downloads and objects."""

import hashlib
import io
import random
import shutil
import tarfile
from pathlib import Path

from harness import CORPUS, CRDPACK, ROOT, Bench, Command, in_turn, nothing, table

SAMPLE = ROOT / "tests/repository/widget-operator-0.2.0.tgz"


def timed_row(bench: Bench, label: str, command: Command, folders: list[str]) -> list[str]:
    def prepare() -> None:
        for folder in folders:
            bench.fresh(folder)

    [time] = in_turn((lambda: bench.run(command, codes=(0, 1)), prepare), runs=3)
    prepare()
    return [label, f"{time:.2f} s", f"{bench.peak_mb(command):.0f} MB"]


def write_crds(folder: Path, copies: int) -> int:
    """Writes copies of the CRDs of Crossplane's provider-aws, each copy in API groups of its own. Gives their number."""
    with tarfile.open(CORPUS / "crds/provider-aws-package-crds.tar.gz") as archive:
        texts = [file.read().decode() for file in map(archive.extractfile, archive) if file]
    for copy in range(copies):
        for index, text in enumerate(texts):
            (folder / f"{copy}-{index}.yaml").write_text(text.replace("aws.crossplane.io", f"aws{copy}.example.com"))
    return copies * len(texts)


def crds(bench: Bench) -> None:
    rows = []
    for copies in [1, 10]:
        chart = bench.fresh("many/crds").parent
        (chart / "Chart.yaml").write_text("apiVersion: v2\nname: many\nversion: 1.0.0\n")
        count = f"{write_crds(chart / 'crds', copies):,} CRDs"
        rows.append(timed_row(bench, f"`extract`, {count}", [CRDPACK, "extract", chart, "--out", "out"], ["out"]))
        rows.append(timed_row(bench, f"`verify`, {count}", [CRDPACK, "verify", chart], []))
    table("CRDs", ["", "Time", "Memory"], sorted(rows, key=lambda row: row[0][:4]))


def indexes(bench: Bench) -> None:
    entries = (CORPUS / "index/external-secrets.index.yaml").read_text().split("  external-secrets:\n")[1].split("\ngenerated:")[0]
    digest = hashlib.sha256(SAMPLE.read_bytes()).hexdigest()
    wanted = f"  widget-operator:\n  - name: widget-operator\n    version: 0.2.0\n    digest: {digest}\n    urls:\n    - {SAMPLE.name}\n"
    rows = []
    for megabytes in [5, 50]:
        site = bench.fresh(f"site/{megabytes}")
        shutil.copy(SAMPLE, site)
        others = "".join(f"  chart-{index}:\n{entries}\n" for index in range(megabytes * 10**6 // len(entries) + 1))
        (site / "index.yaml").write_text(f"apiVersion: v1\nentries:\n{others}{wanted}")
        source = ["widget-operator", "--repo", f"{bench.url}/{megabytes}", "--version", "0.2.0"]
        rows.append(timed_row(bench, f"`helm pull`, {megabytes} MB", ["helm", "pull", *source], ["home"]))
        rows.append(timed_row(bench, f"All of `init`, {megabytes} MB", [CRDPACK, "-C", "work", "init", *source], ["work", "cache"]))
    table("Indexes", ["", "Time", "Memory"], rows)


def download(bench: Bench) -> None:
    files = {"Chart.yaml": b"apiVersion: v2\nname: large\nversion: 1.0.0\n"}
    files |= {f"files/{index}": random.Random(index).randbytes(5 * 10**6) for index in range(20)}
    with tarfile.open(bench.site / "large.tgz", "w:gz", compresslevel=1) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(f"large/{name}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    work = bench.fresh("large")
    bench.run([CRDPACK, "-C", work, "init", f"{bench.url}/large.tgz", "--layout=fork"])
    rows = [
        timed_row(bench, "`export`: download, check and copy", [CRDPACK, "-C", work, "export", "../out"], ["out", "cache"]),
        timed_row(bench, "`sync`: the same, then a render of all 100 MB", [CRDPACK, "-C", work, "sync"], ["cache"]),
    ]
    table("A 100 MB chart", ["", "Time", "Memory"], rows)


def status(bench: Bench) -> None:
    item = """\
- apiVersion: example.com/v1
  kind: Widget
  metadata:
    annotations:
      meta.helm.sh/release-name: widgets
    creationTimestamp: "2026-01-01T00:00:00Z"
    generation: 2
    labels:
      app.kubernetes.io/name: widgets
    name: widget-{index}
    namespace: team-{team}
    resourceVersion: "{index}"
    uid: 00000000-0000-0000-0000-{index:012}
  spec:
    secretRef:
      name: credentials
    size: 3
  status:
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: The last reconciliation of this widget has finished
      reason: {reason}
      status: "{ready}"
      type: Ready
    observedGeneration: 2
"""
    items = (item.format(index=index, team=index % 50, ready=index % 10 > 0, reason="Done" if index % 10 else "Failed") for index in range(10_000))
    objects = bench.scratch / "objects.yaml"
    objects.write_text(f"apiVersion: v1\nitems:\n{''.join(items)}kind: List\n")
    table("Health", ["", "Time", "Memory"], [timed_row(bench, "`status`, 10,000 saved objects", [CRDPACK, "status", "--objects", objects], [])])
