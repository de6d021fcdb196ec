"""Lists that cost the same few queries whatever they hold."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from django.contrib.admin import SimpleListFilter
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ChangeList
from django.core.paginator import Page, Paginator
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest

from horus.core.db.row_sizes import long_columns


class KeysFirstPaginator(Paginator):  # type: ignore[type-arg]
    """Finds a page's keys before its rows, so that a late page does not join all the rows that it skips."""

    def page(self, number: Any) -> "Page[Any]":
        rows: Any = self.object_list
        start = (self.validate_number(number) - 1) * self.per_page
        keys = list(rows.values_list("pk", flat=True)[start : start + self.per_page])
        return Page(rows.filter(pk__in=keys), int(number), self)


class Listing(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        # Of the rows that it joins, a list shows names and descriptions, never prompts or payloads.
        joined = [column for column in long_columns(self.queryset) if "__" in column]
        self.queryset = self.queryset.defer(*(each for each in joined if not each.endswith("__description")))
        self.show_all = False
        super().get_results(request)
        self.model_admin.prepare(list(self.result_list))  # type: ignore[attr-defined]

    def tabs(self) -> list[dict[str, Any]]:
        return [tab for spec in self.filter_specs if isinstance(spec, States) for tab in spec.tabs(self)]

    def menus(self) -> Iterator[dict[str, Any]]:
        for spec in self.filter_specs:
            if not isinstance(spec, States):
                choices = list(spec.choices(self))
                chosen = next((choice["display"] for choice in choices[1:] if choice["selected"]), None)
                yield {"title": spec.title, "choices": choices, "chosen": chosen}


class States(SimpleListFilter):
    """The tabs above a list, each with the number of rows that the search and other filters leave it."""

    title = parameter_name = "state"
    states: ClassVar[Mapping[str, Q]]

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(state, state.capitalize()) for state in self.states]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if (state := self.value()) and state not in self.states:
            raise IncorrectLookupParameters(state)
        return queryset.filter(self.states[state]) if state else queryset

    def tabs(self, listing: Any) -> Iterator[dict[str, Any]]:
        rows = listing.get_queryset(self.request, exclude_parameters=[self.parameter_name])
        counts = {f"n{n}": Count("pk", filter=each) for n, each in enumerate(self.states.values())}
        numbers = rows.aggregate(total=Count("*"), **counts).values()
        for choice, count in zip(self.choices(listing), numbers, strict=True):
            yield {**choice, "count": count}
