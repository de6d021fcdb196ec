"""Sums of the usage ledger."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.db.models import Count, Q, Sum

from tasks_app.models import Usage

TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def by_run(run_ids: Iterable[UUID]) -> dict[UUID, dict[str, Any]]:
    """Each run's tokens and cost. The cost is null if that of any of its calls is unknown."""
    sums = (
        Usage.objects.filter(run_id__in=run_ids)
        .values_list("run_id")
        .annotate(unpriced=Count("pk", filter=Q(cost_usd=None)), cost=Sum("cost_usd"))
        .annotate(*map(Sum, TOKENS))
    )
    return {
        run_id: {**dict(zip(TOKENS, tokens, strict=True)), "cost_usd": None if unpriced else cost}
        for run_id, unpriced, cost, *tokens in sums
    }
