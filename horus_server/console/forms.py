"""Forms that only collect: the operation behind each one validates, and its refusals become field errors.

An edit form carries fingerprints of the row as it was when the page was made. They tell which fields its user
edited, and which of those someone else has changed since. Every other field takes the value that is stored.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, ClassVar

from django import forms
from django.db import transaction
from django.db.models import Model
from django.utils.crypto import salted_hmac
from unfold import widgets

from horus.accounts.models import Account
from horus.core.db.row_edits import lock_and_reread
from horus.core.errors import Refusal, errors_by_field
from horus.core.ids import new_id
from horus.core.text import cut

_FINGERPRINTS = "fingerprints"


class Textarea(widgets.UnfoldAdminTextareaWidget):  # type: ignore[misc]
    # With Unfold's template a browser drops a text's leading line break, which would look like an edit.
    template_name = forms.Textarea.template_name


_WIDGETS = {
    forms.TextInput: widgets.UnfoldAdminTextInputWidget,
    forms.NumberInput: widgets.UnfoldAdminIntegerFieldWidget,
    forms.Textarea: Textarea,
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
    linkable: ClassVar[tuple[str, ...]] = ()
    title = "Edit"
    verb, style = "Save", "primary"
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
        self._conflicts: list[str] = []
        if row:
            self._merge_with_stored()

    @classmethod
    def lock(cls, actor: Account, row: Any) -> Any:
        """The row as it is stored, with other editors kept out until the transaction ends."""
        lock_and_reread(row)
        return row

    def stored(self) -> dict[str, Any]:
        """What the fields show, with secrets masked."""
        return {name: getattr(self.row, name) for name in self.base_fields}

    def unmasked(self, name: str) -> Any:
        """What an edit of this field would replace. Only its fingerprint reaches the page."""
        return getattr(self.row, name, None)

    def perform(self, actor: Account) -> Model:
        raise NotImplementedError

    def warnings(self, saved: Any) -> Iterable[str]:
        """What its user should know of the row that was saved."""
        return ()

    def changes(self) -> dict[str, Any]:
        """Only what was edited, so that a secret which is shown masked is not written back."""
        if self.row:
            return {name: self.cleaned_data[name] for name in self.changed_data if name in self.cleaned_data}
        return {name: value for name, value in self.cleaned_data.items() if value not in (None, "")}

    @classmethod
    def atomic(cls) -> AbstractContextManager[Any]:
        return transaction.atomic()

    def submit(self, actor: Account) -> Model | None:
        if self._conflicts:
            self._report_conflicts()
        if not self.is_valid():
            return None
        try:
            with self.atomic():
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
        for title, names in (
            self.sections or {"": tuple(field.name for field in self.visible_fields())}
        ).items():
            fields = [self[name] for name in names if name in self.fields]
            closed = title in self.folded and not any(field.errors for field in fields)
            yield {"title": title, "fields": fields, "closed": closed}

    def _merge_with_stored(self) -> None:
        shown = {name: self._shown(name) for name in self.fields}
        of_shown = {name: self._fingerprint_of_input(name, value) for name, value in shown.items()}
        of_stored = {name: self._fingerprint("stored", name, self.unmasked(name)) for name in shown}
        current = " ".join([*of_shown.values(), *of_stored.values()])
        if self.is_bound:
            opened = set(self.data.get(_FINGERPRINTS, current).split())
            merged = {_FINGERPRINTS: current}
            for name, field in self.fields.items():
                typed = field.widget.value_from_datadict(self.data, self.files, name)
                of_typed = self._fingerprint_of_input(name, typed)
                merged[name] = shown[name] if of_typed in opened else typed
                if of_typed not in {*opened, of_shown[name]} and of_stored[name] not in opened:
                    self._conflicts.append(name)
            # If the page is shown again, it starts from the row as it is, so a second Save goes through.
            self.data = merged
        self.fields[_FINGERPRINTS] = forms.CharField(initial=current, widget=forms.HiddenInput)

    def _shown(self, name: str) -> Any:
        field = self.fields[name]
        return field.prepare_value(self.get_initial_for_field(field, name))

    def _fingerprint_of_input(self, name: str, value: Any) -> str:
        # Parsed, because a browser sends untouched line breaks, times and checkboxes in its own spelling.
        with suppress(forms.ValidationError):
            value = self.fields[name].to_python(value)
        return self._fingerprint("input", name, value)

    def _fingerprint(self, *parts: Any) -> str:
        """Keyed, so that a secret cannot be found from it by guessing."""
        return salted_hmac(__name__, repr((self.row.pk, *parts)), algorithm="sha256").hexdigest()[:16]

    def _report_conflicts(self) -> None:
        labels = ", ".join(str(self[name].label) for name in self._conflicts)
        self.add_error(
            None, f"While you were editing, someone else changed: {labels}. Save again to keep your version."
        )
        for name in self._conflicts:
            shown = self._shown(name)
            theirs = "" if shown in (None, "") else f" to: {cut(str(shown), 200)}"
            self.add_error(name, f"Someone else changed this{theirs or '.'}")


class Confirmation(OperationForm):
    """Says what a grave step will do before it is taken. Its operation locks what it needs."""

    style = "danger"
    page_template = "console/consequences.html"

    def consequences(self) -> Mapping[str, Iterable[str]]:
        """Headings, each with its sentences."""
        raise NotImplementedError

    def outcome(self) -> str:
        raise NotImplementedError

    @classmethod
    def atomic(cls) -> AbstractContextManager[Any]:
        return nullcontext()

    @classmethod
    def lock(cls, actor: Account, row: Any) -> Any:
        return row

    def stored(self) -> dict[str, Any]:
        return {}

    def _merge_with_stored(self) -> None:
        pass


class SecretMakingForm(OperationForm):
    """Creates a row whose secret is shown once, on the page that answers it.

    The form carries the row's id, so that reloading that page cannot create another.
    """

    id = forms.UUIDField(initial=new_id, widget=forms.HiddenInput)

    secret: str
    advice: str
