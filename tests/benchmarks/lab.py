"""A lab, and the daemon in it."""

import http.client
import json
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

HEADNODE = str(Path(__file__).resolve().parent.parent / "lab/headnode")


def headnode(*words: str) -> str:
    return subprocess.run([HEADNODE, *words], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def until(what: str, probe: Callable[[], object], pause: float = 0.5) -> None:
    deadline = time.monotonic() + 900
    while not probe():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)


def report(what: str, found: str, target: str, is_met: bool) -> None:
    print(f"{what}: {found}; target {target} {'met' if is_met else 'MISSED'}")


class Lab:
    def __init__(self, name: str) -> None:
        self.name = name
        self.root = Path(f"/proc/{headnode('pid', name)}/root")
        # The same without what the lab has mounted, by a path that SQLite can resolve.
        self.disk = Path(headnode("root", name))

    def sh(self, script: str) -> str:
        return headnode("run", self.name, "bash", "-euo", "pipefail", "-c", script)

    def fetch(self, path: str) -> bytes:
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        try:
            connection.sock.connect(str(self.root / "run/headwarden/api.sock"))
            connection.request("GET", f"/v1/{path}")
            response = connection.getresponse()
            if response.status != 200:
                raise RuntimeError(f"{path}: {response.read()!r}")
            return response.read()
        finally:
            connection.close()

    def get(self, path: str) -> Any:
        return json.loads(self.fetch(path))

    def seconds_for(self, path: str) -> float:
        start = time.perf_counter()
        self.fetch(path)
        return time.perf_counter() - start

    def blind_sources(self) -> list[str]:
        return [it["name"] for it in self.get("status")["sources"] if it["state"] not in ("ok", "off")]

    def start_daemon(self, config: str = "") -> None:
        """With no history. Returns once it reads every source."""
        self.sh("systemctl stop headwarden; rm -rf /var/lib/headwarden; mkdir -p /etc/headwarden")
        (self.root / "etc/headwarden/config.toml").write_text(config)
        (self.root / "etc/headwarden/config.toml").chmod(0o600)
        self.sh("systemctl start headwarden")
        until("every source", lambda: not self.blind_sources())

    def proc(self, name: str) -> str:
        pid = self.sh("systemctl show --value --property=MainPID headwarden")
        return (self.root / f"proc/{pid}/{name}").read_text()

    def cpu_seconds(self) -> tuple[float, float]:
        """The daemon's own, and that of the children that it has waited for."""
        ticks = [int(field) / 100 for field in self.proc("stat").split()[13:17]]
        return sum(ticks[:2]), sum(ticks[2:])

    def megabytes(self, field: str) -> float:
        return int(self.proc("status").split(f"{field}:")[1].split()[0]) * 1024 / 1e6
