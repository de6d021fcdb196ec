"""Horus behind a host's login: a person schedules with a JWT, and each fire gets a new one.

Usage: python examples/embedding/run.py [PORT]. It leaves nothing behind.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

import host

PORT = sys.argv[1] if len(sys.argv) > 1 else "8765"


def settings(folder: str, host_url: str) -> dict[str, str]:
    return {
        "HORUS_JWT_JWKS_URL": f"{host_url}/jwks",
        "HORUS_JWT_ISSUER": host.ISSUER,
        "HORUS_JWT_AUDIENCE": host.AUDIENCE,
        "HORUS_JWT_TENANT_CLAIM": "org",
        "HORUS_CREDENTIALS_PROVIDER": "plugin.Provider",
        "HORUS_TASK_MODULES": "plugin",
        "HORUS_TASK_PATH": str(Path(__file__).parent),
        "SCHEDULE_ROLES": "member",
        "SCHEDULE_MIN_INTERVAL_MINUTES": "0",
        "HOST_URL": host_url,
        "HOST_SERVICE_KEY": host.SERVICE_KEY,
        # Keep clear of any real installation.
        "HORUS_DATA_DIR": folder,
        "HORUS_ENV_FILE": os.devnull,
        "DATABASE_URL": "",
        "REDIS_URL": "",
    }


def wait_for(look: Callable[[], Any]) -> Any:
    for _ in range(300):
        with suppress(OSError):
            if found := look():
                return found
        time.sleep(0.2)
    raise SystemExit("Horus did not get there within a minute.")


def tour() -> None:
    headers = {"Authorization": f"Bearer {host.mint('reader')}", "Content-Type": "application/json"}

    def api(path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        with urlopen(Request(f"http://127.0.0.1:{PORT}/api{path}", data, headers), timeout=10) as reply:
            return json.load(reply)

    wait_for(lambda: api("/health"))
    schedule = api("/schedules", {"name": "inbox", "cron": "every 2s", "task": "read-inbox"})
    path = f"/schedules/{schedule['id']}"
    print("Owner:", schedule["owner"])
    outputs = wait_for(lambda: [run["output"] for run in api(f"{path}/runs")["runs"] if run["output"]])
    print("A fire:", outputs[0])
    host.ROLES["reader"] = []
    print("Once the host takes the role away:", wait_for(lambda: api(path)["suspended_reason"]))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadingHTTPServer(("127.0.0.1", 0), host.Host) as login:
        threading.Thread(target=login.serve_forever, daemon=True).start()
        environment = os.environ | settings(folder, f"http://127.0.0.1:{login.server_port}")
        command = [sys.executable, "-m", "horus", "serve", "--port", PORT]
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as horus:
            try:
                tour()
            finally:
                horus.terminate()
        login.shutdown()


if __name__ == "__main__":
    main()
