import random

from schedules.files.reading import syntax
from schedules.files.reading.values import Values
from schedules.importers.report import Report

PIECES = [
    "$",
    "${",
    "${HOME}",
    "}",
    "no",
    "null",
    "007",
    "1e3",
    "1.5",
    "<<",
    "é",
    "📈",
    *" \t\n\r\x1b\x85\u2028\ufeff#:'\"-*",
]


def test_apply_reads_back_every_value_as_it_was():
    rng, report = random.Random(9), Report()
    texts = ["".join(rng.choices(PIECES, k=rng.randint(0, 4))) for _ in range(3000)]
    payload = {
        "texts": texts,
        "keys": dict.fromkeys(texts, 1),
        "others": [1e22, -1e-7, 2.0, 10**30, None, False],
    }
    report.add("job", {"cron": "@daily", "task": "horus.celery", "payload": payload})

    (schedule,) = syntax.parse(report.as_yaml().encode())["schedules"]

    assert Values().read(schedule["payload"], None) == payload
