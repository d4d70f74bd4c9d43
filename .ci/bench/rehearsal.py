"""What a rehearsal costs beyond the servers and the Helm runs that it cannot do without."""

import time

from cluster import control_plane
from harness import CRDPACK, RUNS, Bench, Command, table
from main_job import archive

OLD, NEW = archive("external-secrets", "1.2.1"), archive("external-secrets", "1.3.1")
HELMS = {"3": "helm3", "4": "helm4"}
# A rehearsal saves time with these, so the floor gets them too.
SERVER_FLAGS = "--watch-cache=false --enable-priority-and-fairness=false"


def seconds(bench: Bench, command: Command) -> float:
    start = time.monotonic()
    bench.run(command)
    return time.monotonic() - start


def floor(bench: Bench, helm: str) -> tuple[float, float]:
    """The start of the servers, and the two Helm runs."""
    with control_plane(bench, SERVER_FLAGS) as start:
        return start, sum(seconds(bench, [helm, verb, "bench", chart]) for verb, chart in [("install", OLD), ("upgrade", NEW)])


def measure(bench: Bench, helm: str) -> list[str]:
    command: Command = [CRDPACK, "rehearse", NEW, "--from", OLD, "--helm", helm, "--name=bench", "--namespace=default", "--strict"]
    rounds = [(floor(bench, helm), seconds(bench, command)) for _ in range(RUNS)]
    start, helms = min((bare for bare, _ in rounds), key=sum)
    rehearsed = min(own for _, own in rounds)
    return [f"{start:.2f} s", f"{helms:.2f} s", f"{rehearsed:.2f} s", f"{rehearsed / (start + helms):.2f}"]


def rehearsal(bench: Bench) -> None:
    header = ["Helm", "Start of the two servers", "Install and upgrade", "`rehearse --from`", "Ratio"]
    table("A rehearsed upgrade", header, [[major, *measure(bench, helm)] for major, helm in HELMS.items()])
