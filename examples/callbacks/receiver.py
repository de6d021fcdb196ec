"""Receives Horus's callbacks: checks each signature, and does each task's work once.

WEBHOOK_SECRET=$(horus account secret admin) python receiver.py
"""

import os
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

webhook = Webhook(os.environ["WEBHOOK_SECRET"])
# A real receiver stores these ids in the same transaction as its work.
done: set[str] = set()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            event = webhook.verify(body, dict(self.headers))
        except (WebhookVerificationError, ValueError):
            self.send_error(HTTPStatus.UNAUTHORIZED)
            return
        if self.headers["webhook-id"] not in done:
            print("Verified:", event, flush=True)
            done.add(self.headers["webhook-id"])
        self.send_response(HTTPStatus.NO_CONTENT)
        self.end_headers()


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(os.environ.get("PORT", "9000"))), Receiver).serve_forever()
