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
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=30, **options)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *error):
        self._controller.stop()

    async def handle_DATA(self, server, session, envelope):
        if self.refusals:
            self.refusals -= 1
            return "451 Try again later"
        self.recipients += envelope.rcpt_tos
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"
