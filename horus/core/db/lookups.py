"""`field__among=ids` is `field__in=ids` for ids and hex digests, sent as one parameter.

Django and the driver spend about 20 µs on each member of an IN list, and a herd has 100,000 of those.
"""

from collections.abc import Callable, Iterable
from typing import Any

import orjson
from django.core.exceptions import EmptyResultSet
from django.db import models

from horus.core.db.compiled import Argument, Parameter


@models.UUIDField.register_lookup
@models.AutoField.register_lookup
@models.BigAutoField.register_lookup
@models.CharField.register_lookup
@models.ForeignObject.register_lookup
class Among(models.Lookup):  # type: ignore[type-arg]
    lookup_name = "among"

    def get_prep_lookup(self) -> Argument | list[Any]:
        return self.rhs if isinstance(self.rhs, Argument) else list(self.rhs)

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return f"{self.process_lhs(compiler, connection)[0]} = ANY(%s)", [self._parameter(_as_array)]

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column = self.process_lhs(compiler, connection)[0]
        return f"{column} IN (SELECT value FROM json_each(%s))", [self._parameter(_as_json)]

    def _parameter(self, encode: Callable[[Iterable[Any]], str]) -> Parameter | str:
        if isinstance(self.rhs, Argument):
            return Parameter(self.rhs.position, encode)
        if not self.rhs:
            raise EmptyResultSet
        return encode(self.rhs)


def _as_json(ids: Iterable[Any]) -> str:
    # SQLite stores a UUID without its hyphens.
    return orjson.dumps(list(ids)).decode().replace("-", "")


def _as_array(ids: Iterable[Any]) -> str:
    return f"{{{orjson.dumps(list(ids)).decode()[1:-1]}}}"
