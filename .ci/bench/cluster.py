"""A real etcd and kube-apiserver on loopback."""

import contextlib
import http.client
import json
import socket
import ssl
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Bench


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_ready(port: int, certificate: Path) -> bool:
    try:
        trust = ssl.create_default_context(cafile=certificate)
        with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", port, context=trust, timeout=5)) as connection:
            connection.request("GET", "/readyz", headers={"Authorization": "Bearer admin-token"})
            return connection.getresponse().status == 200
    except OSError:
        return False


@contextlib.contextmanager
def control_plane(bench: Bench, flags: str = "") -> Iterator[float]:
    """While it lasts, it is the cluster of the kubeconfig in the benchmark's home. Gives the seconds that it took to start."""
    folder, port = bench.fresh("cluster"), free_port()
    client, peer = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
    bench.run(["openssl", "genrsa", "-out", folder / "sa.key", "2048"])
    (folder / "tokens.csv").write_text("admin-token,admin,1,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "certs/apiserver.crt")}
    config = {
        "current-context": "bench",
        "clusters": [{"name": "bench", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": "admin-token"}}],
        "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "admin"}}],
    }
    (bench.fresh("home/.kube") / "config").write_text(json.dumps(config))
    commands = [
        f"""etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls={client} --advertise-client-urls={client}
        --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}""",
        f"""kube-apiserver --etcd-servers={client} --cert-dir=certs --bind-address=127.0.0.1 --secure-port={port}
        --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-account-key-file=sa.key
        --service-account-signing-key-file=sa.key --service-account-issuer=https://127.0.0.1
        --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=127.0.100.0/24 {flags}""",
    ]
    with contextlib.ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        start = time.monotonic()
        for command in commands:
            process = stack.enter_context(subprocess.Popen(command.split(), cwd=folder, env=bench.env, stdout=log, stderr=log))
            stack.callback(process.kill)
        while not is_ready(port, folder / "certs/apiserver.crt"):
            if time.monotonic() > start + 120:
                raise SystemExit(f"the API server is not ready:\n{(folder / 'log').read_text()[-2000:]}")
            time.sleep(0.05)
        yield time.monotonic() - start
