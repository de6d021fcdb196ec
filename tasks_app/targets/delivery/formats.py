"""A message as HTML, Markdown or plain text. In none of them does its text run, load or mention anything."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any

from horus.core.api import markdown
from tasks_app.models import Awaiting
from tasks_app.targets.delivery.outbox import Event

# It draws nothing, and parts what a service would read as one token. Escaping would not do: each service
# has its own, and a message may be split inside the code span that made a token harmless.
_BREAK = "\u200b"
_MENTION = re.compile(
    r"""@(?=everyone|here|all\b|channel|room)
    | (?<![\w/])@(?=\S)
    | (?<=\w)@(?![\w-]+\.\w)  # Not an email address,
    | (?<=/)@(?!\w)  # nor a part of a URL.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MARKUP = re.compile(
    r"""!(?=\[)  # An image.
    | <(?!https?://|mailto:)(?=\S)  # HTML, and mentions such as <!channel> and <users/all>.
    | \](?=[(:])(?!.\s*<?(?:https?://|mailto:))  # A script, or [x](!channel), which Slack gets as a mention.
    | &(?=\#\w+;|commat;)  # Any of them, spelt as an entity.
    """,
    re.VERBOSE | re.IGNORECASE,
)


def without_mentions(text: str) -> str:
    return _MENTION.sub(rf"\g<0>{_BREAK}", text)


def inert(text: str) -> str:
    """For a service that may read any markup in it."""
    return without_mentions(_MARKUP.sub(rf"\g<0>{_BREAK}", text))


@dataclass(frozen=True)
class Content:
    subject: str
    text: str
    # Otherwise it is shown character for character.
    is_markdown: bool = True
    # By their labels, the foremost first.
    links: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, message: Mapping[str, Any]) -> "Content":
        """From `Message.as_json`, which an earlier release may have stored."""
        text, output = message["text"], message["output"]
        is_approval = message.get("awaiting") == Awaiting.APPROVAL
        links = {"Open in Horus": message["link"]}
        if answer_link := message.get("answer_link"):
            links = {"Approve or deny" if is_approval else "Answer": answer_link, **links}
        return cls(
            message["subject"],
            text if output is None else json.dumps(output, ensure_ascii=False, indent=2),
            is_markdown=output is None and not is_approval and message["event"] != Event.ALERT,
            links=links,
        )

    def text_as_html(self) -> str:
        return markdown.to_html(self.text) if self.is_markdown else f"<pre>{escape(self.text)}</pre>"

    def text_as_mail_html(self) -> str:
        """A mail's wide tables scroll, as a page's do."""
        return markdown.to_page_html(self.text) if self.is_markdown else self.text_as_html()

    def as_html(self) -> str:
        links = (f'<p><a href="{escape(url)}">{label}</a></p>' for label, url in self.links.items())
        return "\n".join([self.text_as_html(), *links])

    def as_markdown(self) -> str:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", self.text))])
        text = self.text if self.is_markdown else f"{fence}\n{self.text}\n{fence}"
        return "\n\n".join([text, *(f"[{label}]({url})" for label, url in self.links.items())])

    def as_text(self) -> str:
        text = markdown.to_text(self.text) if self.is_markdown else self.text
        return "\n\n".join([text, *(f"{label}: {url}" for label, url in self.links.items())])
