"""A product with two customers, from sign-up to invoice to erasure. It uses nothing but Horus's API.

    HORUS_API_KEY=$(horus key create) python product.py MODEL BASE_URL ACME_KEY GLOBEX_KEY

The last two are the customers' own keys at the model's provider. Horus must be able to call this machine.
"""

import queue
import sys
import threading
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

from horus.client import Client, InvalidEvent, shapes, verify_event

horus = Client()
events: queue.Queue[shapes.Event] = queue.Queue()


class Receiver(BaseHTTPRequestHandler):
    secret = ""

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            events.put(verify_event(body, dict(self.headers), self.secret))
            self.send_response(HTTPStatus.NO_CONTENT)
        except InvalidEvent:
            self.send_response(HTTPStatus.BAD_REQUEST)
        self.end_headers()


def set_up(model: str, base_url: str) -> shapes.NewSubscription:
    horus.roles.create("customer", can_schedule=True)
    horus.agents.create(
        "writer",
        model,
        base_url=base_url,
        api_key_secret="model_key",
        tenants=["*"],
        input_price=3,
        output_price=15,
    )
    server = HTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/"
    subscription = horus.subscriptions.create(url, ["task.completed", "task.failed"])
    Receiver.secret = subscription.secret
    return subscription


def sign_up(customer: str, model_key: str) -> None:
    horus.tenants.create(customer, monthly_budget_usd=20)
    horus.secrets.set(customer, "model_key", model_key)
    horus.accounts.create(f"{customer}-user", tenant=customer, roles=["customer"])


def schedule_a_tip(customer: str) -> None:
    user = horus.acting_as(f"{customer}-user")
    schedule = user.schedules.create(
        "Daily tip",
        "0 8 * * *",
        agent="writer",
        prompt=f"Give the staff of {customer} one tip for the day.",
        metadata={"user_id": f"{customer}-1"},
    )
    user.schedules.run(schedule.id)


def show_results(count: int) -> None:
    seen = set()
    while len(seen) < count:
        event = events.get(timeout=120)
        # An event can arrive more than once.
        if event.id not in seen:
            seen.add(event.id)
            print(
                f"{event.type} for {event.data.metadata['user_id']}: {event.data.output or event.data.error}"
            )


def show_this_months_usage() -> None:
    first = datetime.now(UTC).date().replace(day=1)
    next_first = (first + timedelta(days=31)).replace(day=1)
    print(horus.usage_csv(since=first, until=next_first, by="tenant"))


def erase(customer: str) -> None:
    horus.erasures.wait(horus.tenants.delete(customer).id)
    print(f"Erased {customer}. Tenants left:", *sorted(tenant.name for tenant in horus.tenants.list()))


def main(model: str, base_url: str, acme_key: str, globex_key: str) -> None:
    subscription = set_up(model, base_url)
    for customer, model_key in (("acme", acme_key), ("globex", globex_key)):
        sign_up(customer, model_key)
        schedule_a_tip(customer)
    show_results(2)
    show_this_months_usage()
    erase("acme")
    # Its last invoice can still be made.
    show_this_months_usage()
    horus.subscriptions.delete(subscription.id)


if __name__ == "__main__":
    main(*sys.argv[1:])
