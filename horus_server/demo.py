"""Schedules that show Horus at work within seconds of `horus serve --demo`."""

from typing import Any

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from standardwebhooks import Webhook, WebhookVerificationError

from horus.accounts.models import Account
from horus.accounts.operations import ADMIN
from horus.core.outbound.rules import mask
from schedules import operations
from schedules.models import Change, Schedule
from tasks_app.models import Agent, Job
from tasks_app.targets.agent import profiles

# Marks what the demo made, so that a user's own schedule of the same name is never touched.
MARK = "Made by horus serve --demo."
AGENT = "demo"
_RECEIVER = "/demo/receiver"

MODEL_HINT = """\
To add an agent to the demo, name a model. With Ollama, which needs no key:
  ollama pull llama3.2
  export HORUS_DEMO_MODEL=llama3.2 HORUS_DEMO_BASE_URL=http://127.0.0.1:11434/v1
and start the demo again."""

_receiving = False


def install(admin: Account) -> None:
    global _receiving
    _receiving = True
    wanted: dict[str, dict[str, Any]] = {
        "demo-summary": {"cron": "every 10s", "task": "horus.summary"},
        "demo-callback": {"cron": "every 5s", "handler_url": f"{settings.HORUS_LISTENING_URL}{_RECEIVER}"},
    }
    if settings.HORUS_DEMO_MODEL:
        _define_agent()
        prompt = "In two sentences, give me one practical tip for running scheduled jobs."
        wanted["demo-agent"] = {"cron": "0 9 * * *", "agent": AGENT, "prompt": prompt}
    remove(admin, keep=list(wanted))
    for name, fields in wanted.items():
        existing = operations.own_schedules(admin).filter(job__name=name).first()
        if existing is None:
            schedule = operations.create_schedule(admin, {"name": name, **fields})
            Job.objects.filter(pk=schedule.id).update(description=MARK)
            operations.run_now(admin, schedule.id)
        elif existing.job.description == MARK and "handler_url" in fields and _calls_the_demo(existing):
            # The port may have changed.
            operations.update_schedule(admin, existing.id, {"handler_url": fields["handler_url"]})


def _calls_the_demo(schedule: Schedule) -> bool:
    return (schedule.job.handler_url or "").endswith(_RECEIVER)


def _define_agent() -> None:
    """Its description says what the settings were, so that only a change to them replaces an edit."""
    model, base_url = settings.HORUS_DEMO_MODEL, settings.HORUS_DEMO_BASE_URL
    mark = f"{MARK} It began with {model}" + (f" at {mask(base_url)}." if base_url else ".")
    fields = {"model": model, "base_url": base_url, "description": mark}
    agent = Agent.objects.filter(name=AGENT).first()
    if agent is None:
        profiles.create_agent({"name": AGENT, "max_output_tokens": 1000, **fields})
    elif agent.description.startswith(MARK) and agent.description != mark:
        profiles.update_agent(agent, fields)


def remove(admin: Account, keep: list[str] | None = None) -> None:
    """One that a user has edited is theirs now."""
    made = operations.own_schedules(admin).filter(job__name__startswith="demo-", job__description=MARK)
    for schedule in made.exclude(job__name__in=keep or []):
        changes = Change.objects.filter(schedule_id=schedule.id).values_list("fields", flat=True)
        not_edits = {"enabled", "handler_url"} if _calls_the_demo(schedule) else {"enabled"}
        if all(not_edits.issuperset(fields) for fields in changes):
            operations.delete_schedule(admin, schedule.id)


@csrf_exempt
def receiver(request: HttpRequest) -> HttpResponse:
    """Does what any receiver should: it checks the signature before it believes the request."""
    if not _receiving:
        raise Http404
    try:
        message = Webhook(Account.objects.get(name=ADMIN).secret).verify(request.body, dict(request.headers))
    except (WebhookVerificationError, ValueError):
        return JsonResponse({"detail": "The signature is wrong."}, status=401)
    return JsonResponse({"verified": True, "received": message})
