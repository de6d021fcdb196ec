"""A real SMTP server on loopback."""

import email
import email.policy

from aiosmtpd.controller import Controller

from tests.support.servers.services import free_port


class Mailbox:
    def __init__(self, **options):
        self.port = free_port()
        self.messages = []
        self.recipients = []
        # How many more messages to turn away.
        self.refusals = 0
        self.refusal = lambda message: "451 Try again later"
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=30, **options)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *error):
        self._controller.stop()

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        if self.refusals:
            self.refusals -= 1
            return self.refusal(message)
        self.recipients += envelope.rcpt_tos
        self.messages.append(message)
        return "250 OK"
