"""A host that mounts <horus-schedules> in its own settings page. It needs only Python.

    HORUS_CORS_ORIGINS=http://127.0.0.1:8800 horus serve --demo
    HORUS_KEY=$(horus key create) python examples/element/host.py

It has no login, and gives its one key to whoever asks on this machine. A real host answers /token with
a short-lived token for the person who is signed in: see docs/embedding.md.
"""

import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from string import Template

HORUS_URL = os.environ.get("HORUS_URL", "http://127.0.0.1:8765")
KEY = os.environ.get("HORUS_KEY") or sys.exit("Set HORUS_KEY to a key from `horus key create`.")
PAGE = Template(Path(__file__).with_name("settings.html").read_text()).substitute(horus=HORUS_URL)
ROUTES = {"/": ("text/html", PAGE), "/token": ("text/plain", KEY)}


class Host(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path not in ROUTES:
            self.send_error(404)
            return
        content_type, text = ROUTES[self.path]
        self.send_response(200)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.end_headers()
        self.wfile.write(text.encode())


with ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "8800"))), Host) as server:
    print(f"Open http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
