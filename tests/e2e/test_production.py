"""The documented production settings, behind a real nginx with the shipped configuration."""

import json
import re
import shutil
import socket
import ssl
import urllib.request
from urllib.error import HTTPError
from urllib.parse import urlencode

import pytest

from tests.support.deployment import ROOT, Process
from tests.support.servers.services import free_port
from tests.support.servers.tls import certify
from tests.support.skipping import require
from tests.support.waiting import wait_for

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")


def start_nginx(scaled, port):
    folder = scaled.folder
    certify(folder)
    site = (ROOT / "deploy/nginx.conf").read_text().replace(":8765;", f":{scaled.port};")
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}").replace("/etc/ssl/horus", str(folder))
    temporary = "".join(
        f"{use}_temp_path {folder};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}\n"
        f"http {{ access_log off; {temporary}\n{site} }}"
    )
    command = [NGINX, "-e", "stderr", "-c", str(folder / "nginx.conf")]
    scaled.processes.append(nginx := Process(command, {}, folder / "nginx.log"))

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(listening, message=lambda: nginx.output)


def test_sign_in_links_and_paging_work_behind_nginx(scaled):
    require("nginx", NGINX)
    public = f"https://localhost:{(port := free_port())}"
    scaled.env.update(
        HORUS_PUBLIC_URL=public,
        HORUS_TRUSTED_PROXIES="127.0.0.1",
        HORUS_LOG_FORMAT="json",
        SECRET_KEY="0123456789abcdef" * 4,
    )
    scaled.migrate()
    assert "no issues" in scaled.horus("check", "--deploy", "--fail-level", "WARNING").stdout
    scaled.horus("account", "password", "admin", input="a long password\n")
    _, _, worker = scaled.start("web", "beat", "worker")
    start_nginx(scaled, port)
    cookies = urllib.request.HTTPCookieProcessor()
    trusting = urllib.request.HTTPSHandler(
        context=ssl.create_default_context(cafile=scaled.folder / "certificate.pem")
    )
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), trusting, cookies)

    # Plain HTTP is sent to the public address, and from there to the sign-in page.
    with browser.open(f"{scaled.url}/admin/") as page:
        assert (
            page.url.startswith(f"{public}/admin/login/")
            and "max-age" in page.headers["Strict-Transport-Security"]
        )
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.read().decode())[1]
    form = urlencode({"username": "admin", "password": "a long password", "csrfmiddlewaretoken": token})
    with browser.open(urllib.request.Request(page.url, form.encode(), {"Origin": public})) as page:
        assert page.url == f"{public}/admin/"
    assert all(cookie.secure for cookie in cookies.cookiejar)

    made = [
        scaled.api("POST", "/schedules", {"name": f"s{n}", "cron": "@yearly", "task": "echo"})
        for n in range(3)
    ]
    listed, following = [], f"{public}/api/schedules?limit=2"
    while following:
        assert following.startswith(public)
        with browser.open(following) as reply:
            answer = json.load(reply)
        listed, following = listed + answer["schedules"], answer["next"]
    assert listed == made[::-1]

    run = scaled.api("POST", f"/schedules/{made[0]['id']}/runs")
    worker.expect(run["id"])
    entries = [json.loads(line) for line in worker.output.splitlines()]
    assert (run["id"], made[0]["id"]) in [
        (entry.get("run_id"), entry.get("schedule_id")) for entry in entries
    ]

    # The run was counted by the worker's process, and is reported by the web's.
    counted = b'horus_runs_total{kind="task",status="succeeded"} 1.0'
    wait_for(lambda: counted in scaled.request("GET", "/metrics")[1])

    # Through the proxy, nobody counts as loopback.
    key = {"Authorization": f"Bearer {scaled.key}"}
    with pytest.raises(HTTPError, match="403"):
        browser.open(
            urllib.request.Request(f"{public}/api/tasks/{run['task_id']}", headers=key, method="DELETE")
        )
    assert scaled.request("DELETE", f"/api/tasks/{run['task_id']}")[0] == 204
