"""A merge request's review: `diff --umbrella` beside flux-local, and how `diff` grows with the objects."""

import json
import shutil
import subprocess
from pathlib import Path

from harness import CORPUS, CRDPACK, Bench, Command, in_turn, nothing, table

RELEASES = 70
OTHERS = ["metrics-server-3.13.0", "ingress-nginx-4.14.1", "metallb-0.16.1", "istiod-1.28.3", "velero-12.0.0"]
BUMP = ("cert-manager-v1.18.2", "cert-manager-v1.19.1")
NOISE = "helm.sh/chart,app.kubernetes.io/version,chart,checksum/config"


def write(path: Path, *documents: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"---\n{json.dumps(document, indent=2)}\n" for document in documents))


def flux_object(api: str, kind: str, name: str, namespace: str, spec: dict[str, object]) -> dict[str, object]:
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": {"interval": "1h", **spec}}


def write_repository(bench: Bench, folder: str, bumped: str) -> Path:
    """One Kustomization for each HelmRelease, as most Flux repositories have it."""
    top = bench.fresh(folder)
    kustomizations = []
    for index in range(RELEASES):
        name, version = (OTHERS[index % len(OTHERS)] if index else bumped).rsplit("-", 1)
        source = {"kind": "HelmRepository", "name": "charts", "namespace": "flux-system"}
        chart = {"spec": {"chart": name, "version": version, "sourceRef": source}}
        release = flux_object("helm.toolkit.fluxcd.io/v2", "HelmRelease", f"p{index}", f"p{index}", {"chart": chart})
        write(top / f"apps/p{index}/release.yaml", release)
        write(top / f"apps/p{index}/kustomization.yaml", {"resources": ["release.yaml"]})
        spec = {"path": f"./apps/p{index}", "prune": True, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}
        kustomizations.append(flux_object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", f"p{index}", "flux-system", spec))
    charts = flux_object("source.toolkit.fluxcd.io/v1", "HelmRepository", "charts", "flux-system", {"url": f"{bench.url}/review"})
    spec = {"path": "./cluster", "prune": True, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}
    root = flux_object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system", "flux-system", spec)
    write(top / "cluster/all.yaml", root, charts, *kustomizations)
    bench.run(["git", "init", "--quiet", top])
    return top / "cluster"


def review(bench: Bench) -> None:
    missing = [name for name in ["flux-local", "flux", "kustomize"] if not shutil.which(name)]
    if missing:
        print(f"\nThe review is not measured: PATH lacks {', '.join(missing)}.")
        return
    site = bench.fresh("site/review")
    for chart in [*OTHERS, *BUMP]:
        shutil.copy(CORPUS / f"charts/{chart}.tgz", site)
    bench.run(["helm", "repo", "index", site])
    old, new = write_repository(bench, "old", BUMP[0]), write_repository(bench, "new", BUMP[1])
    ours: Command = [CRDPACK, "diff", old, new, "--umbrella", "--format=json"]
    theirs: Command = ["flux-local", "diff", "helmreleases", "-A", "--path", new, "--path-orig", old, "--strip-attrs", NOISE, "--output=json"]
    outputs: dict[str, bytes] = {}

    def run(name: str, command: Command) -> None:
        outputs[name] = bench.run(command, codes=(0, 1) if name == "ours" else (0,), stdout=subprocess.PIPE)

    our_time, their_time = in_turn((lambda: run("ours", ours), lambda: bench.fresh("cache")), (lambda: run("theirs", theirs), nothing))
    listed = {change["object"] for change in json.loads(outputs["ours"])["objects"]}
    shown = {f"{diff['kind']}/{diff['name']}" for release in json.loads(outputs["theirs"]) for diff in release["diffs"]}
    if not shown or shown - listed:
        raise SystemExit(f"flux-local shows {len(shown)} objects, of which crdpack omits: {sorted(shown - listed)}")
    row = [f"{their_time:.1f} s", f"{our_time:.1f} s", f"{their_time / our_time:.1f}", str(len(shown)), str(len(listed))]
    table(f"One bump among {RELEASES} releases", ["flux-local", "crdpack", "Times faster", "Objects of flux-local", "Ours"], [row])


def changed_objects(bench: Bench) -> None:
    rows = []
    for count in [500, 5000]:
        for side in ["old", "new"]:
            maps = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"m{index}"}, "data": {"side": side}} for index in range(count)]
            write(bench.scratch / f"{side}.yaml", *maps)
        [time] = in_turn((lambda: bench.run([CRDPACK, "diff", "old.yaml", "new.yaml", "--format=markdown"]), nothing))
        rows.append([str(count), f"{time:.2f} s"])
    table("Diffs of many objects", ["Changed objects", "`diff`"], rows)
