"""A row for every screen, and the address of every page."""

from django.contrib import admin
from django.test import Client
from django.utils.html import strip_tags

from horus.accounts import keys
from horus.accounts.operations import admin as the_operator
from horus.accounts.operations import create_account, update_tenant
from horus.core import clock
from horus.core.ids import new_id
from horus_server.console.formats import address
from schedules.operations import create_schedule, run_now
from tasks_app.leases import heartbeats
from tasks_app.lifecycle.work import Result
from tasks_app.models import Conversation, Report, Reservation, Role, Run, RunStatus, Step, Usage
from tasks_app.operations.secrets import set_secret
from tasks_app.operations.subscriptions import create_subscription
from tasks_app.spending import ledger
from tasks_app.targets.agent.profiles import create_agent
from tasks_app.targets.delivery.channels import create_channel
from tests.support import engine


def add_rows(text):
    """`text` is in every name, prompt, answer, question and error."""
    fields = {"name": "new", "tenant": text, "roles": ["member", text], "email": "ops@example.com"}
    owner = create_account({**fields, "daily_budget_usd": 0.05})
    update_tenant(owner.tenant, {"monthly_budget_usd": 20})
    # A host's login may bring any name.
    owner.name = text
    owner.save()
    keys.issue(owner)
    set_secret(the_operator(), text, "PROVIDER_KEY", {"value": "never to be shown"})
    create_subscription(
        the_operator(), {"url": f"https://hooks.example/{owner.pk}?token=abc", "types": ["task.failed"]}
    )
    create_channel({"name": f"chat-{owner.pk}", "url": "json://127.0.0.1:9/", "tenants": [text]})
    profile = {"name": text, "description": text, "instructions": text, "tenants": ["*"]}
    agent = create_agent({**profile, "model": text, "base_url": "http://127.0.0.1:9/v1"})
    for result in (
        Result(RunStatus.SUCCEEDED, output=text),
        Result(RunStatus.FAILED, error=text),
        Result(RunStatus.PAUSED, question=text, awaiting="answer"),
    ):
        target = {"agent": text, "prompt": text, "deliver_to": ["email"], "monthly_budget_usd": 1}
        schedule = create_schedule(owner, {"name": f"{text} {result.status}", "cron": "@daily", **target})
        run = run_now(owner, schedule.pk)
        engine.finish([work for work in engine.start() if work.run_id == run.pk], result)
        # Its deliveries.
        engine.finish(engine.start(), Result.failure(text, retryable=False))
        _add_records(run, agent, text)
    heartbeats.register(Role.BEAT, [heartbeats.FIRING])


def _add_records(run, agent, text):
    now, job, owner = clock.now(), run.job, run.owner
    kinds = ("user-prompt", "tool-call", "tool-return", "text")
    parts = [{"part_kind": kind, "content": text, "tool_name": text, "args": {text: text}} for kind in kinds]
    conversation = Conversation.objects.create(
        owner=owner, agent=agent, title=text, source=job, unattended=True, messages=[{"parts": parts}]
    )
    Run.objects.filter(pk=run.pk).update(thread_id=conversation.pk)
    Step.objects.create(id=new_id(), run=run, type="http", name=text, input=text, output=text, started_at=now)
    Report.objects.create(id=new_id(), job=job, text=text, created_at=now)
    cost = {"run_id": run.pk, "schedule_id": job.pk, "owner_id": owner.pk, "tenant_id": owner.tenant_id}
    cost |= {"cost_usd": "0.01", "created_at": now}
    Reservation.objects.create(id=new_id(), **cost)
    ledger.record([Usage(id=new_id(), **cost, schedule_name=text, owner_name=text, agent=text, model=text)])


def pages(rows_of_each):
    found = ["/admin/", "/admin/budgets/", address(Usage, by="owner,tenant,agent,model,day")]
    for model, screen in admin.site._registry.items():
        found += [address(model), *[address(model, "add")] * bool(screen.add_form)]
        for row in model.objects.order_by("-pk")[:rows_of_each]:
            names = ["change", *screen.row_forms, *["delete"] * bool(screen.deletion_warning)]
            found += [address(model, name, row.pk) for name in names]
    return found


def send_back(console, page, **typed):
    """Submits the form on a fetched page as it was shown, except for `typed`."""
    shown = {field.name: field.value() for field in page.context["form"]}
    sent = {name: value for name, value in (shown | typed).items() if not (value is None or value is False)}
    return console.post(page.request["PATH_INFO"], sent, follow=True)


def usage_rows(by):
    """Each group on the page of usage, as the words of its name and its cost."""
    console = Client()
    console.force_login(the_operator())
    groups = console.get(address(Usage, by=by, since="52w")).context["found"].groups
    return [
        (strip_tags(group["names"][0].replace("<small>", " ")).strip(), group["cost_usd"]) for group in groups
    ]
