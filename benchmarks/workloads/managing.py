"""Registering, applying and looking at schedules."""

import time
from itertools import count

import yaml

from benchmarks.lab import Lab
from benchmarks.seeding import tidy
from benchmarks.systems import horus
from benchmarks.workloads import ledger
from benchmarks.workloads.herds import HERD, Repeats


def register(lab: Lab) -> Repeats:
    """Each repeat adds new entries to those of the last."""
    size, in_list = lab.scaled(HERD), min(lab.scaled(1000), 1000)
    with horus.installed(lab) as system:
        system.start("web", "beat")
        system.deployment.api("POST", "/entries", horus.entries(lab, [0]))
        for start in count(1, size):
            numbers = range(start, start + size)
            lists = [
                horus.entries(lab, numbers[first : first + in_list]) for first in range(0, size, in_list)
            ]
            began = time.perf_counter()
            for entries in lists:
                system.deployment.api("POST", "/entries", entries)
            seconds = time.perf_counter() - began
            stored = system.ask("SELECT count(entry_cron) FROM schedules_schedule")
            yield {"took_s": seconds, "missing": numbers.stop - stored}


def command_line(lab: Lab) -> Repeats:
    with horus.installed(lab) as system:
        system.add_schedules(range(lab.scaled(HERD)))
        system.database.execute("ANALYZE")
        while True:
            began = time.perf_counter()
            printed = system.deployment.horus("schedule", "list", "--owner", "shop").stdout
            yield {"took_s": time.perf_counter() - began, "listed": printed.count("job-")}


def apply(lab: Lab) -> Repeats:
    """Each repeat adds new schedules to those of the last."""
    size = lab.scaled(HERD)
    with horus.installed(lab) as system:
        file = system.deployment.folder / "horus.yaml"
        for start in count(0, size):
            file.write_text(yaml.safe_dump({"schedules": horus.entries(lab, range(start, start + size))}))
            began = time.perf_counter()
            printed = system.deployment.horus("apply", str(file)).stdout
            yield {"took_s": time.perf_counter() - began, "missing": size - printed.count("+ schedule")}


def console(lab: Lab) -> Repeats:
    numbers = range(lab.scaled(10 * HERD))
    with horus.installed(lab) as system:
        system.add_schedules(numbers)
        system.start("web", "beat", "worker")
        system.warm_up(numbers)
        system.seeder.add_history(numbers, days=3)
        spread = {
            "schedule_id": system.seeder.id_in_sql(f"n % {len(numbers)}"),
            "schedule_name": f"'job-' || n % {len(numbers)}",
            "owner_name": "'shop'",
        }
        # The ledger brings an agent's schedule, and the account is at its limit.
        system.deployment.env["HORUS_APP_MAX_SCHEDULES"] = str(20 * HERD)
        ledger.add_ledger(lab, system, ledger.LONG, **spread)
        tidy(system.database)
        schedules = "/admin/schedules/schedule/"
        account = f"/admin/accounts/account/{system.ask('SELECT max(owner_id) FROM tasks_app_usage')}/"
        tenant = f"/admin/accounts/tenant/{system.ask('SELECT max(tenant_id) FROM tasks_app_usage')}/"
        usage = "/admin/tasks_app/usage/"
        paths = {
            "dashboard": "/admin/",
            "schedules": schedules,
            "search": f"{schedules}?q=job-4242",
            "schedule": f"{schedules}{system.seeder.id_of(0)}/change/",
            "tasks": "/admin/tasks_app/task/",
            "runs": "/admin/tasks_app/run/",
            "run": f"/admin/tasks_app/run/{system.ask('SELECT id FROM tasks_app_run LIMIT 1')}/change/",
            "accounts": "/admin/accounts/account/",
            "account": f"{account}change/",
            "erase": f"{account}erase/",
            "tenants": "/admin/accounts/tenant/",
            "tenant": f"{tenant}change/",
            "agents": "/admin/tasks_app/agent/",
            "budgets": "/admin/budgets/",
            "write_offs": "/admin/tasks_app/reservation/",
            "usage": usage,
            "usage_of_agent": f"{usage}?agent=helper&by=day,model",
            "usage_of_schedule": f"{usage}?schedule={system.seeder.id_of(0)}",
        }
        # What the members' page asks for, as the account that owns everything.
        asked = {
            "me": "/api/me",
            "schedules": "/api/schedules",
            "schedule": f"/api/schedules/{system.seeder.id_of(0)}",
            "runs": f"/api/schedules/{system.seeder.id_of(0)}/runs",
            "questions": "/api/runs?status=paused&limit=1000",
            "reminders": "/api/runs?status=queued&trigger=api",
            "usage": "/api/usage?since=30d&overview=true",
        }
        key = f"Bearer {system.originals.app_key}"
        while True:
            pages = {
                f"page_{name}_s": system.time_page(path, Cookie=system.originals.cookie)
                for name, path in paths.items()
            }
            pages |= {
                f"member_{name}_s": system.time_page(path, Authorization=key) for name, path in asked.items()
            }
            yield {"slowest_page_s": max(pages.values())} | pages
