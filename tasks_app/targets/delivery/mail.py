"""Mail to a job's owner: HTML, with a plain-text part."""

from email.utils import parseaddr
from uuid import UUID

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.template.loader import render_to_string
from django.utils.encoding import punycode

from tasks_app.targets.delivery.formats import Content


def send(address: str, content: Content, task_id: UUID) -> str | None:
    """Returns why it was not sent, or None if it was."""
    # Mail readers would decode =?…?= in a subject, as other text or even as a line break.
    subject = content.subject.replace("=?", "= ?")
    try:
        headers = {"Message-ID": _message_id(task_id), "Auto-Submitted": "auto-generated"}
        mail = EmailMultiAlternatives(subject, content.as_text(), to=[address], headers=headers)
        mail.attach_alternative(render_to_string("delivery/mail.html", {"content": content}), "text/html")
        mail.send()
    except (OSError, ValueError) as error:
        return f"The mail was not sent (see EMAIL_URL): {error}"
    return None


def _message_id(task_id: UUID) -> str:
    """The same on every try and from every worker, so that a mailbox can drop a repeat."""
    _, sender = parseaddr(settings.DEFAULT_FROM_EMAIL)
    return f"<{task_id}@{punycode(sender.rpartition('@')[2])}>"
