"""Who gets what, at every route and through every way in. A new route, command or tool needs a row here.

Everything that a row names belongs to `owner`, except the entry, which is the app's. A cell is the outcome;
a `+` after it says that the answer shows something of theirs. Only a success may write to the database.
Each route's row is also tried with the header Horus-Account, whose outcomes follow from its cells.
"""

import io
import json
import re
from functools import partial

import pytest
from cryptography.fernet import Fernet
from django.contrib import admin
from django.core.management import CommandError, call_command, get_commands, load_command_class
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver, get_resolver
from drf_spectacular.generators import SchemaGenerator

import horus
from horus.accounts import keys
from horus.accounts.operations import create_account
from horus.cli import COMMANDS
from horus.core import clock
from schedules import operations
from schedules.erasure.operations import erase_account
from schedules.models import Backfill
from schedules.operations import entries
from tasks_app.lifecycle.work import Result
from tasks_app.models import Agent, Channel, Conversation, Run, RunStatus, Usage
from tasks_app.operations import conversations, secrets
from tasks_app.operations.subscriptions import create_subscription
from tests.support import engine
from tests.support.spending import reserve_for

# A manager is a schedule admin, a guest has no role, the shop is an app, the outsider another tenant's admin.
CAST = ("operator", "owner", "teammate", "manager", "guest", "shop", "outsider", "nobody")

ROUTES = """
                                            operator owner teammate manager guest shop outsider nobody
GET    /api/schedules                           200   200+  200     200     200   200+ 200      401
GET    /api/schedules?scope=tenant              200+  403   403     200+    403   403  200      401
POST   /api/schedules                           201   201   201     201     403   201  201      401
POST   /api/schedules/preview                   200   200   200     200     200   200  200      401
GET    /api/schedules/{schedule}                200+  200+  404     200+    404   404  404      401
PATCH  /api/schedules/{schedule}                200+  200+  404     200+    404   404  404      401
DELETE /api/schedules/{schedule}                204   204   404     204     404   404  404      401
GET    /api/schedules/{schedule}/runs           200+  200+  404     200+    404   404  404      401
POST   /api/schedules/{schedule}/runs           201+  201+  404     201+    404   404  404      401
DELETE /api/schedules/{schedule}/inputs         200   200   404     200     404   404  404      401
GET    /api/schedules/{schedule}/backfill       200   200   404     200     404   404  404      401
POST   /api/schedules/{schedule}/backfill       403   403   404     403     404   404  404      401
POST   /api/schedules/{app_schedule}/backfill   201   404   404     403     404   201  404      401
DELETE /api/schedules/{schedule}/backfill       204   204   404     204     404   404  404      401
POST   /api/hooks/{schedule}                    401   401   401     401     401   401  401      401
GET    /api/entries                             200   403   403     403     403   200+ 403      401
POST   /api/entries                             200   403   403     403     403   200  403      401
DELETE /api/entries/{entry}                     200   403   403     403     403   200+ 403      401
GET    /api/tasks                               200+  200+  200     200+    200   200  200      401
POST   /api/tasks                               201   201   201     201     403   201  201      401
GET    /api/tasks/{task}                        200+  200+  404     200+    404   404  404      401
GET    /api/tasks/{chat_task}                   200+  200+  404     404     404   404  404      401
DELETE /api/tasks/{task}                        204   204   404     204     404   404  404      401
POST   /api/tasks/{task}/cancel                 200+  200+  404     200+    404   404  404      401
GET    /api/runs                                200+  200+  200     200+    200   200  200      401
GET    /api/runs?owner=analyst                  200+  200+  200     200+    200   200  200      401
GET    /api/runs/{run}                          200+  200+  404     200+    404   404  404      401
POST   /api/runs/{run}/answer                   200+  200+  404     403     404   404  404      401
GET    /api/traces                              200+  200+  200     200+    200   200  200      401
GET    /api/traces/{run}                        200+  200+  404     200+    404   404  404      401
GET    /api/traces/{chat_run}                   200+  200+  404     404     404   404  404      401
GET    /api/usage                               200+  200+  200     200+    200   200  200      401
GET    /api/write-offs                          200+  403   403     403     403   403  403      401
POST   /api/write-offs/release                  200   403   403     403     403   403  403      401
GET    /api/subscriptions                       200+  403   403     403     403   200+ 403      401
POST   /api/subscriptions                       201   403   403     403     403   201  403      401
DELETE /api/subscriptions/{subscription}        204   403   403     403     403   204  403      401
GET    /api/agents                              200+  200+  200     200     200   200  200      401
GET    /api/agents?scope=all                    200+  403   403     403     403   403  403      401
POST   /api/agents                              201   403   403     403     403   403  403      401
GET    /api/agents/{agent}                      200+  403   403     403     403   403  403      401
PATCH  /api/agents/{agent}                      200+  403   403     403     403   403  403      401
DELETE /api/agents/{agent}                      204   403   403     403     403   403  403      401
GET    /api/channels                            200+  403   403     403     403   403  403      401
POST   /api/channels                            201   403   403     403     403   403  403      401
GET    /api/channels/{channel}                  200+  403   403     403     403   403  403      401
PATCH  /api/channels/{channel}                  200+  403   403     403     403   403  403      401
DELETE /api/channels/{channel}                  204   403   403     403     403   403  403      401
GET    /api/conversations                       200+  200+  200     200     200   200  200      401
POST   /api/conversations                       201   201   201     201     201   201  201      401
GET    /api/conversations/{chat}                200+  200+  404     404     404   404  404      401
GET    /api/conversations/{thread}              200+  200+  404     200+    404   404  404      401
DELETE /api/conversations/{chat}                403   204   404     404     404   404  404      401
DELETE /api/conversations/{thread}              403   409   404     403     404   404  404      401
POST   /api/conversations/{chat}/messages       403   201+  404     404     404   404  404      401
POST   /api/conversations/{thread}/messages     403   201+  404     403     404   404  404      401
PATCH  /api/me                                  200   200   200     200     200   200  200      401
GET    /api/me                                  200   200   200     200     200   200  200      401
GET    /api/tenants                             200   403   403     403     403   403  403      401
POST   /api/tenants                             201   403   403     403     403   403  403      401
GET    /api/tenants/{tenant}                    200   403   403     403     403   403  403      401
PATCH  /api/tenants/{tenant}                    200   403   403     403     403   403  403      401
DELETE /api/tenants/{other_tenant}              202   403   403     403     403   403  403      401
GET    /api/tenants/{tenant}/secrets            200+  403   403     403     403   403  403      401
PUT    /api/tenants/{tenant}/secrets/{secret}   200+  403   403     403     403   403  403      401
DELETE /api/tenants/{tenant}/secrets/{secret}   204   403   403     403     403   403  403      401
GET    /api/accounts                            200+  403   403     403     403   403  403      401
POST   /api/accounts                            201   403   403     403     403   403  403      401
GET    /api/accounts/{account}                  200   403   403     403     403   403  403      401
PATCH  /api/accounts/{account}                  200   403   403     403     403   403  403      401
DELETE /api/accounts/{account}                  202   403   403     403     403   403  403      401
GET    /api/erasures/{erasure}                  200+  403   403     403     403   403  403      401
GET    /api/accounts/{account}/keys             200+  403   403     403     403   403  403      401
POST   /api/accounts/{account}/keys             201   403   403     403     403   403  403      401
DELETE /api/keys/{key}                          204   403   403     403     403   403  403      401
GET    /api/accounts/{account}/signing-secret   200   403   403     403     403   403  403      401
GET    /api/accounts/{app}/signing-secret       200   403   403     403     403   200  403      401
POST   /api/accounts/{account}/signing-secret/rotate 200   403   403     403     403   403  403      401
POST   /api/accounts/{app}/signing-secret/rotate 200   403   403     403     403   200  403      401
GET    /api/roles                               200   403   403     403     403   403  403      401
POST   /api/roles                               201   403   403     403     403   403  403      401
GET    /api/roles/{role}                        200   403   403     403     403   403  403      401
PATCH  /api/roles/{role}                        200   403   403     403     403   403  403      401
DELETE /api/roles/{role}                        204   403   403     403     403   403  403      401
GET    /api/health                              200   200   200     200     200   200  200      200
GET    /api/health/scheduler                    503   503   503     503     503   503  503      503
GET    /api/schema                              200   200   200     200     200   200  200      200
GET    /api/docs                                200   200   200     200     200   200  200      200
GET    /                                        302   302   302     302     302   302  302      302
GET    /login                                   200   200   200     200     200   200  200      200
POST   /logout                                  302   302   302     302     302   302  302      302
GET    /admin                                   302   302   302     302     302   302  302      302
GET    /metrics                                 200   403   403     403     403   403  403      401
GET    /answer/{run}                            410   410   410     410     410   410  410      410
POST   /answer/{run}                            410   410   410     410     410   410  410      410
POST   /demo/receiver                           404   404   404     404     404   404  404      404
"""

# As `--owner`, which for nobody names no account. A schedule's name is looked up among the account's own.
COMMAND_LINE = """
                                            operator owner teammate manager guest shop outsider nobody
schedule list --json                            ok    ok+   ok      ok      ok    ok+  ok       no
schedule list --json --all-owners               ok+   ok+   ok      ok+     ok    ok+  ok       no
schedule create new --cron @daily {target}      ok    ok    ok      ok      no    ok   ok       no
schedule show private --json                    no    ok+   no      no      no    no   no       no
schedule edit private --prompt Hi               no    ok+   no      no      no    no   no       no
schedule enable private                         no    ok+   no      no      no    no   no       no
schedule disable private                        no    ok+   no      no      no    no   no       no
schedule delete private                         no    ok+   no      no      no    no   no       no
schedule run private --json                     no    ok+   no      no      no    no   no       no
schedule runs private --json                    no    ok+   no      no      no    no   no       no
schedule discard private                        no    ok+   no      no      no    no   no       no
schedule backfill private                       no    ok    no      no      no    no   no       no
task list                                       ok+   ok+   ok      ok+     ok    ok   ok       no
task show {task}                                ok+   ok+   no      ok+     no    no   no       no
task show {chat_task}                           ok+   ok+   no      no      no    no   no       no
task cancel {task}                              ok+   ok+   no      ok+     no    no   no       no
task answer {task} Yes                          ok+   ok+   no      no      no    no   no       no
subscription create https://shop.example/cron   ok    no    no      no      no    ok   no       no
subscription list                               ok+   no    no      no      no    ok+  no       no
subscription delete {subscription}              ok+   no    no      no      no    ok+  no       no
trace list                                      ok+   ok+   ok      ok+     ok    ok   ok       no
trace show {run}                                ok+   ok+   no      ok+     no    no   no       no
usage                                           ok+   ok+   ok      ok+     ok    ok   ok       no
"""

# In a chat of the caller's own.
TOOLS = """
                                            operator owner teammate manager guest shop outsider nobody
schedule_create name=new cron=@daily prompt=Hi  ok    ok    ok      ok      no    ok   ok       no
schedule_list                                   ok    ok+   ok      ok      no    ok+  ok       no
schedule_update name=private prompt=Hi          no    ok+   no      no      no    no   no       no
schedule_delete name=private                    no    ok+   no      no      no    no   no       no
"""

TARGET = {"agent": "helper", "prompt": "Hi"}
BODIES = {
    "POST /api/schedules": {"name": "new", "cron": "@daily", **TARGET},
    "POST /api/schedules/preview": {"cron": "@daily"},
    "PATCH /api/schedules/{schedule}": {"prompt": "Hi"},
    "POST /api/schedules/{app_schedule}/backfill": {"from": "2026-01-01T00:00Z", "to": "2026-01-03T00:00Z"},
    "POST /api/entries": {"name": "new", "cron": "@daily", "task": "echo"},
    "POST /api/tasks": TARGET,
    "POST /api/runs/{run}/answer": {"answer": "Yes"},
    "POST /api/tenants": {"name": "new"},
    "PATCH /api/tenants/{tenant}": {"daily_budget_usd": 1},
    "PUT /api/tenants/{tenant}/secrets/{secret}": {"value": "another"},
    "POST /api/accounts": {"name": "new"},
    "PATCH /api/accounts/{account}": {"email": "analyst@example.com"},
    "POST /api/roles": {"name": "new"},
    "PATCH /api/roles/{role}": {"can_schedule": True},
    "POST /api/subscriptions": {"url": "https://shop.example/cron/events"},
    "POST /api/write-offs/release": {"tenant": "default"},
    "POST /api/agents": {"name": "new", "model": "openai:tiny"},
    "PATCH /api/agents/{agent}": {"model": "openai:tiny"},
    "POST /api/channels": {"name": "new", "url": "ntfy://ntfy.example/topic"},
    "PATCH /api/channels/{channel}": {"tenants": ["*"]},
    "POST /api/conversations": {"agent": "helper", "message": "Hi"},
    "POST /api/conversations/{chat}/messages": {"message": "Hi"},
    "POST /api/conversations/{thread}/messages": {"message": "Hi"},
}
# Names in paths. Unlike the owner's things, an answer that holds one gives nothing away.
NAMES = {
    "tenant": "default",
    "account": "analyst",
    "app": "shop",
    "role": "analyst",
    "other_tenant": "elsewhere",
}


def rows(table):
    lines = [line.split() for line in table.strip().splitlines()[1:]]
    return {" ".join(line[: -len(CAST)]): dict(zip(CAST, line[-len(CAST) :], strict=True)) for line in lines}


def surprises(table, outcomes, expected=dict):
    return [
        f"{row}: {caller} got {found}, not {expected(cells)[caller]}"
        for row, cells in rows(table).items()
        for caller, found in outcomes(row).items()
        if found != expected(cells)[caller]
    ]


class World:
    def __init__(self, cast, things):
        self.cast, self.things = cast, things

    def outcomes(self, attempt):
        """Each of the cast tries it, on the world as it was."""
        found = {}
        for name, account in self.cast.items():
            with transaction.atomic():
                act = attempt(account)
                with CaptureQueriesContext(connection) as queries:
                    outcome, text = act()
                transaction.set_rollback(True)
            if not outcome.startswith(("2", "ok")):
                assert not [q for q in queries if re.match("INSERT|UPDATE|DELETE", q["sql"])], name
                found[name] = outcome
            else:
                signs = (*map(str, self.things.values()), "private", '"cancelled":true')
                found[name] = outcome + "+" * any(sign in text for sign in signs)
        return found


@pytest.fixture
def world(operator, teammate, manager, shop, outsider, settings):
    settings.HORUS_ENCRYPTION_KEYS = (Fernet.generate_key().decode(),)
    secrets.set_secret(operator, "default", "private-token", {"value": "never shown"})
    guest = create_account({"name": "guest"})
    owner = create_account({"name": "analyst", "roles": ["member", "analyst"]})
    agent = Agent.objects.create(name="helper", model="tiny", tenants=["*"])
    Agent.objects.create(name="private", model="tiny", roles=["analyst"])
    Channel.objects.create(name="private", url="ntfy://ntfy.example/topic")
    entries.register(shop, {"name": "private-entry", "cron": "@daily", "task": "echo"}, prune=False)
    schedule = operations.create_schedule(
        owner, {"name": "private", "cron": "@daily", "webhook": "token", **TARGET}
    )
    Backfill.objects.create(
        job=schedule.job, number=1, slots=0, **dict.fromkeys(("since", "until", "created_at"), clock.now())
    )
    run = operations.run_now(owner, schedule.id)
    thread = Conversation.objects.create(owner=owner, agent=agent, unattended=True, source=schedule.job)
    Run.objects.update(thread_id=thread.pk)
    engine.finish(engine.start(), Result(RunStatus.PAUSED, question="Go on?", awaiting="answer"))
    chat = conversations.begin_chat(owner, {"agent": "helper", "message": "private"})
    engine.finish(engine.start())
    Usage.objects.create(
        id=run.pk,
        run_id=run.pk,
        schedule_id=schedule.id,
        owner_id=owner.pk,
        tenant_id=owner.tenant_id,
        created_at=clock.now(),
    )
    reserve_for(owner, run_id=run.pk)
    things = {"schedule": schedule.id, "task": run.task_id, "run": run.pk, "thread": thread.pk}
    things |= {
        "subscription": create_subscription(shop, {"url": "https://shop.example/cron/events"}).pk,
        "app_schedule": operations.named(shop, "private-entry").id,
        "chat": chat.thread_id,
        "chat_task": chat.task_id,
        "chat_run": chat.pk,
        "entry": "private-entry",
        "agent": "private",
        "channel": "private",
        "secret": "private-token",
        "key": keys.create(owner, {})[0].pk,
        "erasure": erase_account(create_account({"name": "leaver"}), {}).pk,
    }
    cast = (operator, owner, teammate, manager, guest, shop, outsider, None)
    return World(dict(zip(CAST, cast, strict=True)), things)


def routes(patterns=None, prefix=""):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(each, URLResolver):
            yield from routes(each.url_patterns, prefix + str(each.pattern))
        else:
            yield prefix + str(each.pattern), each.callback


def without_a_row(listed):
    def shape(path):
        return re.sub(r"<.*?>|{.*?}", "*", path.partition("?")[0])

    listed = set(map(shape, listed))
    missing = []
    for route, view in routes():
        if route.startswith("admin/"):
            continue
        path = f"/{shape(route)}"
        if hasattr(view, "cls"):
            methods = set(view.cls(**view.initkwargs).allowed_methods) - {"HEAD", "OPTIONS"}
            missing += {f"{method} {path}" for method in methods} - listed
        elif not any(row.split()[1] == path for row in listed):
            missing.append(path)
    return missing


def test_every_route_has_a_row():
    assert without_a_row(rows(ROUTES)) == []


def test_a_missing_route_or_method_would_be_noticed():
    dropped = {"PATCH /api/agents/{agent}", "POST /logout"}
    assert set(without_a_row(rows(ROUTES).keys() - dropped)) >= {"PATCH /api/agents/*", "/logout"}


@pytest.fixture
def route_outcomes(world, monkeypatch):
    """`headers` gives those of each of the cast's requests, from their account."""
    # Making a client, or the OpenAPI document, for each request would be most of the time.
    client = Client()
    monkeypatch.setattr(SchemaGenerator, "get_schema", lambda *_, **__: {})

    def outcomes(row, headers):
        method, path = row.format(**world.things, **NAMES).split()
        body = json.dumps(BODIES[row]) if row in BODIES else ""

        def act(account):
            answer = client.generic(method, path, body, "application/json", headers=headers(account))
            return str(answer.status_code), answer.text

        return world.outcomes(lambda account: partial(act, account))

    return outcomes


@pytest.fixture
def signed(world):
    return {
        account: {"Authorization": f"Bearer {keys.issue(account)}"} if account else {}
        for account in world.cast.values()
    }


def test_every_route_answers_each_caller_as_listed(route_outcomes, signed):
    assert surprises(ROUTES, lambda row: route_outcomes(row, signed.get)) == []


def test_an_operator_with_horus_account_gets_what_that_account_gets(route_outcomes, signed, operator):
    def headers(account):
        return signed[operator] | {"Horus-Account": account.name if account else "nobody"}

    def expected(cells):
        return cells | {"nobody": "400"} if needs_a_key(cells) else cells

    assert surprises(ROUTES, lambda row: route_outcomes(row, headers), expected) == []


def test_anyone_else_with_horus_account_is_refused(route_outcomes, signed, operator):
    def headers(account):
        return signed[account] | {"Horus-Account": operator.name}

    def expected(cells):
        return (
            cells | dict.fromkeys(set(CAST) - {"operator", "nobody"}, "403") if needs_a_key(cells) else cells
        )

    assert surprises(ROUTES, lambda row: route_outcomes(row, headers), expected) == []


def needs_a_key(cells):
    """The other routes ignore the header."""
    return cells["nobody"] == "401" != cells["operator"]


def test_every_command_that_takes_an_owner_has_a_row():
    def takes_owner(node):
        return any("--owner" in parameter.opts for parameter in node.click_command.params)

    commands = []
    for name in COMMANDS.keys() & get_commands().keys():
        if tree := getattr(load_command_class(get_commands()[name], name), "command_tree", None):
            nodes = {f"{name} {child}": node for child, node in tree.children.items()} or {name: tree}
            commands += [command for command, node in nodes.items() if takes_owner(node)]
    listed = {" ".join(row.split()[:2]) for row in rows(COMMAND_LINE)}
    # Export always acts as the operator. Its --owner only chooses what is printed.
    assert set(commands) - {"export"} == listed


def test_every_command_answers_each_owner_as_listed(world, monkeypatch):
    monkeypatch.setattr("horus.core.db.storage.require_schema", lambda: None)

    def outcomes(row):
        def attempt(account):
            def act():
                line = row.format(**world.things, target="--agent helper --prompt Hi")
                arguments = [*line.split(), "--owner", account.name if account else "nobody"]
                try:
                    call_command(*arguments, stdout=(output := io.StringIO()), stderr=io.StringIO())
                except CommandError:
                    return "no", ""
                return "ok", output.getvalue()

            return act

        return world.outcomes(attempt)

    assert surprises(COMMAND_LINE, outcomes) == []


def test_every_schedule_tool_answers_each_chatter_as_listed(world, schedule_tools):
    def outcomes(row):
        name, *arguments = row.split()

        def attempt(account):
            chat = account and conversations.begin_chat(account, {"agent": "helper", "message": "Hi"})
            run_id = str(chat.pk if chat else world.things["run"])
            context = horus.Context("", run_id, 1, None, "chat", None, account.name if account else "")

            def act():
                result = str(schedule_tools[name](context, **dict(pair.split("=") for pair in arguments)))
                return "no" if result.startswith("Not done: ") else "ok", result

            return act

        return world.outcomes(attempt)

    declared = {
        name for name, function in schedule_tools.items() if function.__module__ == "schedules.agent_tools"
    }
    assert {row.split()[0] for row in rows(TOOLS)} == declared
    assert surprises(TOOLS, outcomes) == []


def test_every_admin_page_is_for_operators_alone(world):
    def address(route):
        route = re.sub(r"\(\?P<app_label>(\w+).*?\)", r"\1", route).replace("^", "").replace("$", "")
        route = re.sub(r"<int:\w+>|\(\?P<\w+>.*?\)", "1", route)
        return "/" + re.sub(r"<.*?>", str(world.things["schedule"]), route)

    pages = {address(route) for route, _ in routes() if route.startswith("admin/")}
    pages -= {"/admin/login/", "/admin/logout/"}
    assert len(pages) > 4 * len(admin.site._registry)

    for name, account in world.cast.items():
        client = Client()
        if account:
            client.force_login(account)
        if name == "operator":
            assert client.get("/admin/").status_code == 200
            continue
        answers = {(send.__name__, page): send(page) for page in pages for send in (client.get, client.post)}
        let_in = [
            request
            for request, answer in answers.items()
            if not answer.get("Location", "").startswith("/admin/login/")
        ]
        assert let_in == [], name
