"""Runs and measures commands, and serves a folder on loopback."""

import functools
import http.server
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CRDPACK = os.environ.get("CRDPACK", str(ROOT / "target/release/crdpack"))
SHARED_CORPUS = ROOT.parent / "shared/corpus"
CORPUS = Path(os.environ.get("CRDPACK_CORPUS", SHARED_CORPUS if SHARED_CORPUS.is_dir() else ROOT / ".corpus"))
RUNS = int(os.environ.get("RUNS", "7"))

Command = Sequence[str | Path]
Step = Callable[[], object]


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


@dataclass
class Bench:
    """A scratch folder, whose `site` is served at `url`."""

    scratch: Path
    url: str = ""

    def __post_init__(self) -> None:
        self.site.mkdir()
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=self.site))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.url = f"http://127.0.0.1:{server.server_port}"

    @property
    def site(self) -> Path:
        return self.scratch / "site"

    @property
    def env(self) -> dict[str, str]:
        return {"PATH": os.environ["PATH"], "HOME": str(self.scratch / "home"), "CRDPACK_CACHE_DIR": str(self.scratch / "cache")}

    def fresh(self, name: str) -> Path:
        shutil.rmtree(self.scratch / name, ignore_errors=True)
        (self.scratch / name).mkdir(parents=True)
        return self.scratch / name

    def run(self, command: Command, codes: Sequence[int] = (0,), stdout: int = subprocess.DEVNULL) -> bytes:
        done = subprocess.run(command, cwd=self.scratch, env=self.env, stdout=stdout, stderr=subprocess.PIPE)
        if done.returncode not in codes:
            raise SystemExit(f"{command} exited {done.returncode}:\n{done.stderr.decode()}")
        return done.stdout or b""

    def peak_mb(self, command: Command, codes: Sequence[int] = (0, 1)) -> float:
        """The high-water mark of the process itself, without the Helms that it starts."""
        process = subprocess.Popen(command, cwd=self.scratch, env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        kilobytes = 0
        while process.poll() is None:
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            kilobytes = max([kilobytes] + [int(line.split()[1]) for line in lines if line.startswith("VmHWM")])
            time.sleep(0.001)
        if process.returncode not in codes:
            raise SystemExit(f"{command} exited {process.returncode}")
        return kilobytes * 1.024 / 1000


def in_turn(*timed: tuple[Step, Step], runs: int = RUNS) -> list[float]:
    """The best wall time of each (work, preparation)."""
    return [min(own) for own in rounds(*timed, runs=runs)]


def rounds(*timed: tuple[Step, Step], runs: int = RUNS) -> list[list[float]]:
    """Every wall time of each (work, preparation). They take turns, so that a busy spell slows all alike."""
    times: list[list[float]] = [[] for _ in timed]
    for _ in range(runs):
        for own, (work, prepare) in zip(times, timed):
            prepare()
            start = time.perf_counter()
            work()
            own.append(time.perf_counter() - start)
    return times


def nothing() -> None:
    pass


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |", flush=True)
