"""Exits with 1 if a check fails. With --without, one should."""

import argparse
import math
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from pprint import pformat

from tests.soak import audit, checker, plans, snapshot
from tests.soak.agent_user import TOOL_AGENT, AgentUser
from tests.soak.cluster import LEASE_SECONDS, Cluster
from tests.soak.evidence import Evidence
from tests.soak.rights_user import RightsUser
from tests.soak.subscriber import Subscriber
from tests.soak.trigger_user import TriggerUser
from tests.soak.witness import KEY_VARIABLE, MODEL, Witness
from tests.soak.workload import AGENT, KINDS, Workload
from tests.support.deployment import Scaled
from tests.support.ledger import count, rows
from tests.support.servers.model_server import ModelServer
from tests.support.servers.receiver import Receiver
from tests.support.servers.services import Postgres, Redis
from tests.support.waiting import wait_for

SECONDS_BETWEEN_FAULTS = (2, 6)
RECOVERY_SECONDS = 3 * LEASE_SECONDS
LONGEST_RECOVERY_SECONDS = 300
# An event that has failed six times waits 160 seconds for its next attempt.
EVENT_SECONDS = 200
# A worker fires these without a beat, until just after their booking has closed.
BOOKED = "enabled AND wake_at > GREATEST(next_run_at + offset_secs * interval '1 s', now() - interval '1 s')"


def main():
    parser = argparse.ArgumentParser("python -m tests.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="how long faults strike (20)")
    parser.add_argument("--seed", type=int, default=1, help="chooses the schedules, edits and faults (1)")
    parser.add_argument("--schedules", type=int, default=1000, help="fewer keeps the most frequent (1000)")
    parser.add_argument(
        "--without", choices=snapshot.SAFEGUARDS, nargs="+", default=[], help="remove these safeguards"
    )
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Every statement passes a proxy's thread twice, and must not wait 5 ms for the interpreter each time.
    sys.setswitchinterval(0.0005)
    folder = Path(tempfile.mkdtemp(prefix="horus-soak-"))
    say(f"Seed {options.seed}. The logs are in {folder}, and are kept if a check fails.")
    with ExitStack() as cleanup:
        evidence, figures = soak(options, folder, cleanup)
    for name, parts in (figures | audit.figures(evidence)).items():
        print(f"{name}: {', '.join(f'{part} {number}' for part, number in parts.items())}")
    violations = checker.violations(evidence)
    for name, found in violations.items():
        print(f"{name:<14}{f'FAILED {len(found)} times' if found else 'ok'}", *found[:5], sep="\n    ")
    for name in options.without:
        print(f"Without {name}, {snapshot.SAFEGUARDS[name].check} should fail.")
    if any(violations.values()):
        (folder / "evidence.txt").write_text(pformat((violations, evidence), width=200))
        sys.exit(1)
    shutil.rmtree(folder)


def soak(options, folder, cleanup):
    postgres, redis, receiver, model_server = (
        cleanup.enter_context(server) for server in (Postgres(), Redis(), Receiver(), ModelServer())
    )
    witness = Witness(receiver, model_server, options.seed)
    horus = cleanup.enter_context(Scaled(folder, postgres.create_database(), redis.url()))
    install(horus, witness, options.without)
    (web,) = horus.start("web")
    workload = Workload(horus, witness, options.seed)
    subscriber = Subscriber(receiver, workload, options.seed)
    cluster = Cluster(horus, postgres, redis, cleanup, options.seed)
    for member in cluster.members:
        member.process.expect("ready", timeout=180)
    agent_user = cleanup.enter_context(AgentUser(workload, options.seed))
    warm_up(cluster, witness)
    workload.populate(options.schedules)
    trigger_user = TriggerUser(workload, witness, options.seed, options.minutes)
    rights_user = RightsUser(workload, witness, options.seed)

    acts = (workload.meddle, rights_user.meddle, trigger_user.send)
    with ThreadPoolExecutor(len(acts)) as users:
        over = threading.Event()
        acting = [users.submit(act, until=over) for act in acts]
        try:
            storm(cluster, options)
        finally:
            over.set()
        for act in acting:
            act.result()
    agent_user.starts_tasks = False
    workload.enable_all()
    while any(member.relief for member in cluster.members):
        cluster.tend(0.5)
    witness.is_kind = subscriber.is_kind = True
    faults_end = time.time()
    say("The faults are over.")
    recover(horus, cluster, faults_end)
    recovery = round(time.time() - faults_end)
    drain(horus, cluster)

    workload.histories += agent_user.finish() + trigger_user.histories + rights_user.histories
    audit.fill_in(workload.histories, horus, witness, subscriber)
    mishaps = cluster.mishaps + workload.mishaps + ([] if web.is_alive else ["The web process ended."])
    mishaps += [
        f"No {kind} run succeeded after the faults."
        for kind in KINDS
        if not count(
            horus, f"kind = '{kind}' AND status = 'succeeded' AND started_at > to_timestamp({faults_end})"
        )
    ]
    mishaps += [
        f"{log.name} has a {sign.lower()}."
        for log in folder.glob("*.log")
        for sign in ("Traceback", "deadlock")
        if sign in log.read_text()
    ]
    return Evidence(workload.histories, faults_end, cluster.freezes, mishaps, cluster.losses), {
        "faults": {"in all": cluster.struck.total(), **dict(sorted(cluster.struck.items()))},
        "changes": {"in all": workload.changes.total(), **workload.changes},
        "processes": {
            "started": len(horus.processes),
            "refused to start in an outage": cluster.refused_starts,
        },
        "model replies": witness.model_statuses,
        "machine": {"cores": os.cpu_count(), "load": round(os.getloadavg()[2], 1)},
        "recovery": {"seconds": recovery},
    }


def install(horus, witness, without):
    snapshot.take(horus.folder / "source", without)
    horus.env.update(
        PYTHONPATH=str(horus.folder / "source"),
        HORUS_TASK_MODULES="tests.soak.handlers",
        HORUS_TASK_CONCURRENCY="4",
        HORUS_CALLBACK_NETWORKS="127.0.0.1/32",
        SCHEDULE_CLAIM_SECONDS=str(LEASE_SECONDS),
        SCHEDULE_MIN_INTERVAL_MINUTES="0",
        SCHEDULE_RUNS_KEPT="1000000",
        **{plans.SHOP_VARIABLE: witness.shop_url},
    )
    horus.migrate()
    model = ("--model", MODEL, "--base-url", witness.model_url, "--api-key-env", KEY_VARIABLE)
    tools = [f"--tool={tool}" for tool in (*plans.TOOLS, plans.ASK)]
    tools += [f"--needs-approval={tool}" for tool in plans.NEED_APPROVAL]
    horus.horus("agent", "create", AGENT, *model)
    horus.horus("agent", "create", TOOL_AGENT, *model, *tools)
    for sql in filter(None, (snapshot.SAFEGUARDS[name].sql for name in without)):
        rows(horus, sql)


def warm_up(cluster, witness):
    """A worker loads much for its first agent. Faults that came sooner would find no tool at work."""
    workers = {member.name for member in cluster.members if member.role == "worker"}
    wait_for(lambda: workers <= witness.callers and witness.effects, 300, "a worker has run no agent")


def storm(cluster, options):
    pauses, faults = random.Random(options.seed), cluster.faults()
    deadline = time.monotonic() + 60 * options.minutes
    while time.monotonic() < deadline:
        cluster.tend(pauses.uniform(*SECONDS_BETWEEN_FAULTS))
        if done := cluster.strike(*next(faults)):
            say(done)


def recover(horus, cluster, faults_end):
    """The processes that went through the faults must all work again, and catch up unaided."""
    since = f"to_timestamp({faults_end})"

    def is_idle(member):
        leases = f"SELECT id FROM tasks_app_process WHERE pid = {member.process.pid} AND seen_at > {since}"
        if member.role == "beat":
            return not rows(horus, leases)
        return not count(horus, f"started_at > {since} AND lease IN ({leases})")

    def backlog():
        owed = f"status IN ('pending', 'running') AND created_at < {since}"
        signs = {
            "schedules_schedule": f"next_run_at < {since}",
            "tasks_app_task": owed,
            "schedules_inboxitem": f"created_at < {since}",
            "schedules_backfill": "next_slot IS NOT NULL",
        }
        return sum(count(horus, sign, table) for table, sign in signs.items())

    # How long a backlog takes depends on the processor. But it must keep shrinking.
    least, deadline = math.inf, math.inf
    while time.time() < deadline and ((left := backlog()) or any(map(is_idle, cluster.members))):
        if left < least:
            least, deadline = left, min(time.time() + RECOVERY_SECONDS, faults_end + LONGEST_RECOVERY_SECONDS)
        cluster.tend(1)
    cluster.mishaps += [f"A {member.role} no longer works." for member in filter(is_idle, cluster.members)]


def drain(horus, cluster):
    """Stop firing, let what is queued finish, and stop every process."""
    (dispatcher,) = horus.start("beat", HORUS_OS_DISABLE_SCHEDULER="true")
    stop_all("beat", cluster)
    wait_until_none(horus, BOOKED, LEASE_SECONDS, "schedules_schedule")
    wait_until_none(horus, "finished_at IS NULL", LEASE_SECONDS)
    wait_until_none(horus, "kind = 'event' AND finished_at IS NULL", EVENT_SECONDS)
    stop_all("worker", cluster)
    dispatcher.stop()
    if unsent := count(horus, "trigger = 'delivery' AND status IN ('pending', 'running')", "tasks_app_task"):
        cluster.mishaps.append(f"{unsent} alerts or events were never sent.")


def wait_until_none(horus, where, seconds, table="tasks_app_run"):
    """It is for the checker to judge whatever is left."""
    deadline = time.monotonic() + seconds
    while count(horus, where, table) and time.monotonic() < deadline:
        time.sleep(0.5)


def stop_all(role, cluster):
    for member in cluster.members:
        if member.role == role and (code := member.process.stop()):
            cluster.mishaps.append(f"A {role} ended with {code}: {member.process.output[-300:]}")


def say(text):
    print(time.strftime("%T"), text, flush=True)


main()
