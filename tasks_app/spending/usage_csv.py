"""A usage report for a spreadsheet. It has no row for the total, so that a column can be summed."""

import csv
import io
import re
from collections.abc import Mapping
from typing import Any

from horus.core.text import one_line
from tasks_app.spending import usage

# In many countries, spreadsheets begin a new cell at a semicolon.
_BEFORE_A_FORMULA = re.compile(r'(^|;)(?=[ "]*[-=+@])')


def as_csv(report: Mapping[str, Any]) -> str:
    columns = [*usage.labels(report["by"]), *usage.SUMS]
    rows = ([_cell(column, group[column]) for column in columns] for group in report["usage"])
    csv.writer(text := io.StringIO()).writerows([columns, *rows])
    return text.getvalue()


def _cell(column: str, value: Any) -> Any:
    if isinstance(value, str):
        return _BEFORE_A_FORMULA.sub(r"\1'", one_line(value))
    return f"{value:.10f}" if column == "cost_usd" and value is not None else value
