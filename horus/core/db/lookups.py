"""`field__among=ids` is `field__in=ids` for UUIDs, sent as one parameter.

Django and the driver spend about 20 µs on each member of an IN list, and a herd has 100,000 of those.
"""

from typing import Any

import orjson
from django.core.exceptions import EmptyResultSet
from django.db import models


@models.UUIDField.register_lookup
@models.ForeignObject.register_lookup
class Among(models.Lookup):  # type: ignore[type-arg]
    lookup_name = "among"

    def get_prep_lookup(self) -> list[Any]:
        return list(self.rhs)

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, ids = self._operands(compiler, connection)
        return f"{column} = ANY(%s::uuid[])", [f"{{{ids[1:-1]}}}"]

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, ids = self._operands(compiler, connection)
        return f"{column} IN (SELECT value FROM json_each(%s))", [ids.replace("-", "")]

    def _operands(self, compiler: Any, connection: Any) -> tuple[str, str]:
        if not self.rhs:
            raise EmptyResultSet
        return self.process_lhs(compiler, connection)[0], orjson.dumps(self.rhs).decode()
