"""Forms that only collect: the operation behind each one validates, and its refusals become field errors."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from django import forms
from django.db import transaction
from django.db.models import Model
from unfold import widgets

from horus.accounts.models import Account
from horus.core.errors import Refusal, errors_by_field

_WIDGETS = {
    forms.TextInput: widgets.UnfoldAdminTextInputWidget,
    forms.NumberInput: widgets.UnfoldAdminIntegerFieldWidget,
    forms.Textarea: widgets.UnfoldAdminTextareaWidget,
    forms.Select: widgets.UnfoldAdminSelectWidget,
    forms.CheckboxInput: widgets.UnfoldBooleanWidget,
    forms.PasswordInput: widgets.UnfoldAdminPasswordWidget,
}


class OperationForm(forms.Form):
    """Creates a row, or changes `row`."""

    # Headings with their fields. Those named in `folded` start closed, unless they hold an error.
    sections: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    folded: ClassVar[tuple[str, ...]] = ()
    fixed_once_made: ClassVar[tuple[str, ...]] = ()
    title = "Edit"
    page_template = "console/form.html"
    # A template asks whether a screen has a form, and would otherwise try to make one.
    do_not_call_in_templates = True

    def __init__(self, data: Any, row: Any) -> None:
        self.row = row
        super().__init__(data, initial=self.stored() if row else None, label_suffix="")
        for name in self.fixed_once_made if row else ():
            del self.fields[name]
        for field in self.fields.values():
            if styled := _WIDGETS.get(type(field.widget)):
                plain, field.widget = field.widget, styled(attrs=field.widget.attrs)
                if isinstance(plain, forms.Select):
                    field.widget.choices = plain.choices

    def stored(self) -> dict[str, Any]:
        return {name: getattr(self.row, name) for name in self.base_fields}

    def perform(self, actor: Account) -> Model:
        raise NotImplementedError

    def changes(self) -> dict[str, Any]:
        """Only what was edited, so that a secret which is shown masked is not written back."""
        if self.row:
            return {name: self.cleaned_data[name] for name in self.changed_data if name in self.cleaned_data}
        return {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}

    def submit(self, actor: Account) -> Model | None:
        if not self.is_valid():
            return None
        try:
            with transaction.atomic():
                return self.perform(actor)
        except Refusal as refusal:
            for path, messages in errors_by_field(refusal).items():
                name, _, part = path.partition(".")
                if name not in self.fields:
                    name, part = "", path.removeprefix("non_field_errors")
                for message in messages:
                    self.add_error(name or None, f"{part}: {message}" if part else message)
            return None

    def layout(self) -> Iterator[dict[str, Any]]:
        for title, names in (self.sections or {"": tuple(self.fields)}).items():
            fields = [self[name] for name in names if name in self.fields]
            closed = title in self.folded and not any(field.errors for field in fields)
            yield {"title": title, "fields": fields, "closed": closed}
