"""Takes erased accounts and tenants out of rows that are not theirs, and that no foreign key leads to."""

import json
from collections.abc import Iterable, Iterator, Sequence
from uuid import UUID

from django.contrib.admin.models import LogEntry
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Model, Q, Value
from django.db.models.functions import Replace

from horus.accounts.models import ERASED, Account, Tenant
from schedules.models import Change
from tasks_app import lifecycle
from tasks_app.models import Agent, Channel, ConversationMessage, Step, StepType

BATCH = 500


def remove_accounts(accounts: Sequence[Account]) -> Iterator[None]:
    """Yields after each batch."""
    _remove_log_of(Account, [account.pk for account in accounts])
    _sign_out({str(account.pk) for account in accounts if account.last_login})
    yield from _unname_changes([account.name for account in accounts])
    # Nobody else can answer another's run.
    for operator in (account for account in accounts if account.is_operator):
        yield from _unname_decisions(operator.name)


def remove_tenant(tenant: Tenant) -> None:
    """A later tenant of this name must not inherit its access. An empty list admits only operators."""
    _remove_log_of(Tenant, [tenant.pk])
    for model in (Agent, Channel):
        lists = model.objects.values_list("pk", "tenants")
        naming = lists.filter(pk__among=[id for id, names in lists if tenant.name in names])
        for id, names in naming.select_for_update(no_key=True).order_by("pk"):
            model.objects.filter(pk=id).update(tenants=[name for name in names if name != tenant.name])


def remove_from_admin_log(job_ids: Iterable[UUID]) -> None:
    LogEntry.objects.filter(object_id__in=[str(id) for id in job_ids]).delete()


def _remove_log_of(model: type[Model], ids: Iterable[int]) -> None:
    kind = {"content_type__app_label": model._meta.app_label, "content_type__model": model._meta.model_name}
    LogEntry.objects.filter(**kind, object_id__in=[str(id) for id in ids]).delete()


def _sign_out(ids: set[str]) -> None:
    if ids:
        theirs = [each.pk for each in Session.objects.all() if each.get_decoded().get(SESSION_KEY) in ids]
        Session.objects.filter(pk__in=theirs).delete()


def _unname_changes(names: Sequence[str]) -> Iterator[None]:
    for column in ("actor", "operator"):
        changes = Change.objects.filter(**{f"{column}__in": names})
        ids = list(changes.values_list("pk", flat=True))
        for start in range(0, len(ids), BATCH):
            Change.objects.filter(pk__among=ids[start : start + BATCH]).update(**{column: ERASED})
            yield


def _unname_decisions(name: str) -> Iterator[None]:
    # "Answered by ann", or with Horus-Account "Answered by admin as ann", in whose name the decision stands.
    is_theirs = Q(name__endswith=f" {name}") | Q(name__contains=f" by {name} as ")
    steps = Step.objects.filter(is_theirs, type=StepType.LOG, output__has_key="question_id")
    old, new = (Value(f'"by": {json.dumps(by)}') for by in (name, ERASED))
    found = steps.values_list("pk", "name", "output", "run__job", "run__thread_id")
    for id, title, decision, job_id, thread_id in found:
        assert decision
        decision["by"] = ERASED if decision["by"] == name else decision["by"]
        verdict, _, who = title.partition(" by ")
        title = f"{verdict} by " + " as ".join(ERASED if each == name else each for each in who.split(" as "))
        with transaction.atomic():
            lifecycle.lock_jobs([job_id])
            Step.objects.filter(pk=id).update(name=title, output=decision)
            notes = ConversationMessage.objects.filter(conversation=thread_id)
            notes.filter(body__contains=decision["question_id"]).update(body=Replace("body", old, new))
        yield
