"""A real etcd and kube-apiserver on loopback."""

import contextlib
import json
import socket
import subprocess
import time
from collections.abc import Iterator

from harness import Bench


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def control_plane(bench: Bench) -> Iterator[None]:
    """While it lasts, it is the cluster of the kubeconfig in the benchmark's home."""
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
        --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=127.0.100.0/24""",
    ]
    with contextlib.ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        for command in commands:
            process = stack.enter_context(subprocess.Popen(command.split(), cwd=folder, env=bench.env, stdout=log, stderr=log))
            stack.callback(process.kill)
        deadline = time.monotonic() + 120
        while bench.run(["kubectl", "get", "--raw=/readyz"], codes=(0, 1), stdout=subprocess.PIPE) != b"ok":
            if time.monotonic() > deadline:
                raise SystemExit(f"the API server is not ready:\n{(folder / 'log').read_text()[-2000:]}")
            time.sleep(0.5)
        yield
