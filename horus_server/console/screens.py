"""The base of every model's admin: a list, a page for each row, and buttons and forms that call operations.

Django's own add, change and delete views save models directly, so none of them is reachable.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, cast
from uuid import UUID

from django.contrib import messages
from django.contrib.admin import ShowFacets
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.db import IntegrityError
from django.db.models import Model, OneToOneField, QuerySet, UUIDField
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.text import capfirst
from unfold.admin import ModelAdmin

from horus.accounts.models import Account
from horus.core.errors import NotFound, Refusal, explain
from horus_server.console.formats import NOTHING, address
from horus_server.console.forms import Confirmation, OperationForm, SecretMakingForm
from horus_server.console.lists import KeysFirstPaginator, Listing


@dataclass(frozen=True)
class Button:
    label: str
    url: str
    posts: bool = False
    style: str = ""


def actor(request: HttpRequest) -> Account:
    return cast(Account, request.user)


class Screen(ModelAdmin):  # type: ignore[misc]
    add_form: ClassVar[type[OperationForm] | None] = None
    # By the last segment of their address.
    row_forms: ClassVar[Mapping[str, type[OperationForm]]] = {}
    # Methods that take a POST for a row, and return a message or a page.
    commands: ClassVar[tuple[str, ...]] = ()
    # Filters across a relation, which other pages' links use.
    linked_lookups: ClassVar[tuple[str, ...]] = ()
    # What deleting a row takes with it. A screen that says so implements `remove`.
    deletion_warning = ""
    # Above the list, and in place of an empty one.
    introduction = when_empty = ""
    page_template = "console/page.html"

    change_list_template = "console/list.html"
    actions: Any = None
    empty_value_display = NOTHING
    list_per_page = 50
    ordering: tuple[str, ...] = ("-pk",)
    paginator = KeysFirstPaginator
    show_facets = ShowFacets.NEVER
    show_full_result_count = False

    @property
    def plural(self) -> str:
        return str(self.opts.verbose_name_plural)

    @property
    def noun(self) -> str:
        return str(self.opts.verbose_name)

    def prepare(self, rows: Sequence[Any]) -> None:
        """Load, for all of a page's rows at once, what their cells need."""

    def heading(self, row: Any) -> str:
        return str(row)

    def facts(self, row: Any) -> Mapping[str, Any]:
        """Labels and values for the row's page. Those without a value are left out."""
        raise NotImplementedError

    def texts(self, row: Any) -> Mapping[str, Any]:
        """Longer text or JSON, each under its heading."""
        return {}

    def notices(self, row: Any) -> Iterable[tuple[str, str]]:
        """What must be read first, each with its tone."""
        return ()

    def details(self, request: HttpRequest, row: Any) -> Mapping[str, Any]:
        """Whatever else `page_template` shows."""
        return {}

    def buttons(self, row: Any) -> list[Button]:
        found = [self.form_button(name, row) for name in self.row_forms]
        return found + [Button("Delete", self.address("delete", row), style="danger")] * bool(
            self.deletion_warning
        )

    def remove(self, request: HttpRequest, row: Any) -> None:
        raise NotImplementedError

    def address(self, page: str = "changelist", row: Model | None = None) -> str:
        return address(self.model, page, row and row.pk)

    def command(self, label: str, name: str, row: Model, style: str = "") -> Button:
        return Button(label, self.address(name, row), posts=True, style=style)

    def form_button(self, name: str, row: Model) -> Button:
        form = self.row_forms[name]
        return Button(form.title, self.address(name, row), style="danger" * issubclass(form, Confirmation))

    def render(self, request: HttpRequest, template: str, title: str, **context: Any) -> HttpResponse:
        section = {"title": self.plural, "url": self.address()}
        shared = {**self.admin_site.each_context(request), "section": section, "title": title}
        return TemplateResponse(request, template, shared | context)

    # Django's hooks

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.add_form is not None

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(self.row_forms)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        return lookup in self.linked_lookups or bool(super().lookup_allowed(lookup, value, request))

    def get_changelist(self, request: HttpRequest, **options: Any) -> type[Listing]:
        return Listing

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Any:
        with suppress(ValueError):
            if isinstance(self.opts.pk, UUIDField | OneToOneField):
                return queryset.filter(pk=UUID(search_term.strip())), False
        # Each word is a condition, and a database takes only so many.
        return super().get_search_results(request, queryset, " ".join(search_term[:500].split()[:10]))

    def get_urls(self) -> list[URLPattern]:
        views: dict[str, Callable[..., HttpResponse]] = {
            **{name: partial(self._command_view, name) for name in self.commands},
            **{name: partial(self._form_view, form) for name, form in self.row_forms.items()},
        }
        own = [self.route(f"<path:object_id>/{name}/", view, name) for name, view in views.items()]
        return [*own, *super().get_urls()]

    def route(self, pattern: str, view: Callable[..., HttpResponse], name: str) -> URLPattern:
        name = f"{self.opts.app_label}_{self.opts.model_name}_{name}"
        guarded: Callable[..., HttpResponse] = self.admin_site.admin_view(view)
        return path(pattern, guarded, name=name)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = capfirst(self.plural)
        return cast(HttpResponse, super().changelist_view(request, {"title": title}))

    def change_view(self, request: HttpRequest, object_id: str, *more: Any, **extra: Any) -> HttpResponse:
        if request.method not in ("GET", "HEAD"):
            return HttpResponseNotAllowed(["GET", "HEAD"])
        row = self.get_object(request, unquote(object_id))
        if row is None:
            return self._gone(request)
        self.prepare([row])
        facts = {label: value for label, value in self.facts(row).items() if value not in (None, "", NOTHING)}
        context = {"row": row, "facts": facts, "texts": self.texts(row), "buttons": self.buttons(row)}
        context |= {"notices": list(self.notices(row)), **self.details(request, row)}
        return self.render(request, self.page_template, self.heading(row), **context)

    def add_view(self, request: HttpRequest, *more: Any, **extra: Any) -> HttpResponse:
        if self.add_form is None:
            raise PermissionDenied
        return self._form_view(self.add_form, request)

    def delete_view(self, request: HttpRequest, object_id: str, *more: Any, **extra: Any) -> HttpResponse:
        if not self.deletion_warning:
            raise PermissionDenied
        row = self.get_object(request, unquote(object_id))
        if row is None:
            return self._gone(request)
        name, page = self.heading(row), self.address("change", row)
        if request.method != "POST":
            context = {"warning": self.deletion_warning, "back": page}
            return self.render(request, "console/confirm.html", f"Delete {name}?", **context)
        try:
            self.remove(request, row)
        except NotFound:
            return self._gone(request)
        except Refusal as refusal:
            messages.error(request, explain(refusal))
            return redirect(page)
        messages.success(request, f"Deleted {name}.")
        return redirect(self.address())

    def history_view(self, request: HttpRequest, object_id: str, *more: Any, **extra: Any) -> HttpResponse:
        raise Http404

    def _form_view(
        self, kind: type[OperationForm], request: HttpRequest, object_id: str = ""
    ) -> HttpResponse:
        row = self.get_object(request, unquote(object_id)) if object_id else None
        if object_id and row is None:
            return self._gone(request)
        # Worked out first, because a refused edit may leave its values on the row.
        title = f"{kind.title}: {self.heading(row)}" if row else f"New {self.noun}"
        if request.method == "POST":
            try:
                with kind.atomic():
                    form = kind(request.POST, row and kind.lock(actor(request), row))
                    saved = form.submit(actor(request))
            except NotFound:
                return self._gone(request)
            except IntegrityError:
                if not (isinstance(form, SecretMakingForm) and (made := self._made_by(request, form))):
                    raise
                return made
            if saved:
                return self.saved(request, form, saved)
        else:
            form = kind(None, row)
            # A link may fill in a new row's choices, such as the account of a key.
            form.initial.update({name: request.GET[name] for name in kind.linkable if name in request.GET})
        back = self.address("change", row) if row else self.address()
        return self.render(request, form.page_template, title, form=form, back=back)

    def saved(self, request: HttpRequest, form: Any, row: Any) -> HttpResponse:
        page = self.address("change", row)
        if isinstance(form, SecretMakingForm):
            # It goes straight into the answer: a message would store it in a cookie or a session.
            return self.render(request, "console/shown_once.html", f"New {self.noun}", form=form, back=page)
        saved = f"{'Saved' if form.row else 'Created'} {self.heading(row)}."
        messages.success(request, form.outcome() if isinstance(form, Confirmation) else saved)
        for warning in form.warnings(row):
            messages.warning(request, warning)
        return redirect(page)

    def _made_by(self, request: HttpRequest, form: SecretMakingForm) -> HttpResponse | None:
        if (row := self.get_object(request, str(form.cleaned_data["id"]))) is None:
            return None
        messages.warning(request, f"This {self.noun} was made already. Its secret cannot be shown again.")
        return redirect(self.address("change", row))

    def _command_view(self, name: str, request: HttpRequest, object_id: str) -> HttpResponse:
        if request.method != "POST":
            return HttpResponseNotAllowed(["POST"])
        row = self.get_object(request, unquote(object_id))
        if row is None:
            return self._gone(request)
        try:
            outcome = getattr(self, name)(request, row)
        except NotFound:
            return self._gone(request)
        except Refusal as refusal:
            messages.error(request, explain(refusal))
        else:
            if isinstance(outcome, HttpResponse):
                return outcome
            messages.success(request, outcome)
        origin = request.headers.get("Referer", "")
        is_ours = url_has_allowed_host_and_scheme(origin, request.get_host())
        return redirect(origin if is_ours else self.address("change", row))

    def _gone(self, request: HttpRequest) -> HttpResponse:
        page = self.render(request, "console/gone.html", "Not found", noun=self.noun)
        page.status_code = 404
        return page
