"""Serves the watched page, and prints the messages that Horus delivers. Usage: host.py PORT PAGE"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer(Path(sys.argv[2]).read_bytes())

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print(f"Delivered {message['event']}: {message['text']!r}")
        self.answer(b"")

    def answer(self, body: bytes) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Stay quiet."""


with HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler) as server:
    print("Listening")
    server.serve_forever()
