"""A herd over HTTPS, dealt in turn to many receivers. No connection lasts from one herd to the next."""

from psycopg.types.json import Jsonb

from benchmarks.lab import Lab
from benchmarks.seeding import literal
from benchmarks.systems import aiohttp, horus
from benchmarks.workloads.herds import HERD, Repeats


def herd(lab: Lab) -> Repeats:
    numbers, urls = range(lab.scaled(HERD)), lab.receiver.https_urls
    with horus.installed(lab) as system:
        system.database.execute(
            "UPDATE accounts_account SET callback_prefixes = callback_prefixes || %s WHERE name = 'shop'",
            [Jsonb(urls)],
        )
        system.add_schedules(numbers, handler_url=f"({literal(urls)}::text[])[n % {len(urls)} + 1]")
        system.start("beat", *horus.WORKERS, SSL_CERT_FILE=str(lab.receiver.certificate))
        system.warm_up(numbers)
        while True:
            yield system.turn(numbers)


def bare(lab: Lab) -> Repeats:
    numbers = range(lab.scaled(HERD))
    with aiohttp.started(lab, lab.receiver.https_urls) as system:
        system.warm_up(numbers)
        while True:
            yield system.herd(numbers)
