from django.template import Library

from horus_server.console import formats, outcomes

register = Library()

_FORMATS = ("badge", "block", "cost", "counted", "dollars", "exact", "link", "meter", "prose", "relative")

for _format in _FORMATS:
    register.filter(_format, getattr(formats, _format))
register.filter(outcomes.destination)


@register.filter
def milliseconds(amount: int) -> str:
    return formats.span(amount / 1000)
