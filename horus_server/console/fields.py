"""Form fields that give the operations the values that the API would."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from django import forms
from django.utils.html import escape
from unfold.widgets import UnfoldAdminTextInputWidget

from horus.accounts.models import DEFAULT_TENANT, Tenant


def text(help_text: str = "", **options: Any) -> forms.CharField:
    return forms.CharField(help_text=help_text, **{"required": False, **options})


def whole(help_text: str = "", **options: Any) -> forms.IntegerField:
    return forms.IntegerField(help_text=help_text, **{"required": False, **options})


def flag(help_text: str = "", **options: Any) -> forms.BooleanField:
    return forms.BooleanField(help_text=help_text, required=False, **options)


def tenant(**options: Any) -> forms.ChoiceField:
    """Chosen from a list, so that a slip of the finger cannot make a new one."""

    def choices() -> list[tuple[str, str]]:
        names = Tenant.objects.filter(erasure=None).order_by("name").values_list("name", flat=True)
        return [(name, name) for name in names]

    return forms.ChoiceField(choices=choices, initial=DEFAULT_TENANT, **options)


def offer(names: Iterable[str], lead: str = "Available") -> str:
    """For a help text, which is shown as markup."""
    return escape(f"{lead}: {', '.join(names)}.")


class Dollars(forms.DecimalField):
    def __init__(self, label: str, help_text: str = "") -> None:
        super().__init__(label=f"{label} (USD)", help_text=help_text, required=False)

    def prepare_value(self, value: Any) -> Any:
        return value if value is None or isinstance(value, str) else f"{value.normalize():f}"


class Prose(forms.CharField):
    def __init__(self, help_text: str = "", rows: int = 3, **options: Any) -> None:
        widget = forms.Textarea({"rows": rows})
        super().__init__(help_text=help_text, widget=widget, strip=False, **{"required": False, **options})

    def to_python(self, value: Any) -> Any:
        # Browsers send every line break as CRLF.
        return (super().to_python(value) or "").replace("\r\n", "\n")

    def has_changed(self, initial: Any, data: Any) -> bool:
        try:
            return bool(self.to_python(self.prepare_value(initial)) != self.to_python(data))
        except forms.ValidationError:
            return True


class Lines(Prose):
    """A list, one item to a line."""

    def __init__(self, help_text: str = "", **options: Any) -> None:
        super().__init__(f"One to a line. {help_text}", rows=2, **options)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [line.strip() for line in super().to_python(value).split("\n") if line.strip()]


class Headers(Lines):
    def prepare_value(self, value: Any) -> Any:
        return (
            "\n".join(f"{name}: {text}" for name, text in value.items()) if isinstance(value, dict) else value
        )

    def to_python(self, value: Any) -> Any:
        pairs = [line.partition(":") for line in super().to_python(value)]
        if not all(colon for _, colon, _ in pairs):
            raise forms.ValidationError("Write each header as Name: value.")
        headers = {name.strip(): text.strip() for name, _, text in pairs}
        if len(headers) < len(pairs):
            raise forms.ValidationError("Give each header once.")
        return headers


class Json(Prose):
    """Its initial value is text: see `json_text`."""

    def to_python(self, value: Any) -> Any:
        source = super().to_python(value).strip()
        try:
            return json.loads(source) if source else None
        except RecursionError:
            raise forms.ValidationError("It is nested too deeply.") from None
        except ValueError as error:
            raise forms.ValidationError(f"It is not JSON: {error}.") from None

    def has_changed(self, initial: Any, data: Any) -> bool:
        # As text, because to Python 1 and true are equal.
        return bool((initial or "") != Prose.to_python(self, data))


def json_text(value: Any) -> str:
    return "" if value is None else json.dumps(value, ensure_ascii=False, indent=2)


class Moment(forms.DateTimeField):
    def __init__(self, label: str, help_text: str) -> None:
        widget = UnfoldAdminTextInputWidget({"type": "datetime-local", "step": 1})
        super().__init__(label=f"{label} (UTC)", help_text=help_text, required=False, widget=widget)

    def prepare_value(self, value: Any) -> Any:
        return f"{value.astimezone(UTC):%Y-%m-%dT%H:%M:%S}" if isinstance(value, datetime) else value

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(initial and initial.replace(microsecond=0), data)
