"""A small application with its own login: it publishes a JWKS, mints short tokens and keeps inboxes."""

import json
import secrets
import time
from http.server import BaseHTTPRequestHandler

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

ISSUER, AUDIENCE = "https://login.example", "horus"
SERVICE_KEY = secrets.token_urlsafe()
ROLES = {"reader": ["member"]}

_key = ec.generate_private_key(ec.SECP256R1())


def mint(subject: str) -> str | None:
    if subject not in ROLES:
        return None
    claims = {"iss": ISSUER, "aud": AUDIENCE, "exp": int(time.time()) + 300, "sub": subject}
    return jwt.encode(claims | {"org": "acme", "roles": ROLES[subject]}, _key, "ES256", {"kid": "1"})


class Host(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/jwks":
            public = jwt.get_algorithm_by_name("ES256").to_jwk(_key.public_key(), as_dict=True)
            self._reply({"keys": [public | {"kid": "1"}]})
        elif self.path == "/inbox":
            token = self.headers["Authorization"].removeprefix("Bearer ")
            claims = jwt.decode(token, _key.public_key(), ["ES256"], audience=AUDIENCE)
            self._reply(f"{claims['sub']} has 3 unread messages.")
        elif secrets.compare_digest(self.headers.get("X-Service-Key", ""), SERVICE_KEY):
            self._reply(mint(self.path.removeprefix("/mint/")))
        else:
            self.send_error(403)

    def _reply(self, value: object) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass
