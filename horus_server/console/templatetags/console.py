from django.template import Library

from horus_server.console import formats

register = Library()

for _format in ("badge", "block", "counted", "dollars", "exact", "link", "prose", "relative"):
    register.filter(_format, getattr(formats, _format))


@register.filter
def milliseconds(amount: int) -> str:
    return formats.span(amount / 1000)
