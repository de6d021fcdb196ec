"""Looks at a schedule's URLs as its run begins."""

import asyncio
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from horus.core.encryption import readable
from horus.core.ids import new_id
from horus.core.outbound.rules import Reach, mask
from tasks_app.execution.base import Execution
from tasks_app.models import Sighting, StepType
from tasks_app.targets.agent.runtime import AgentRuntime
from tasks_app.targets.agent.watch import sightings, urls
from tasks_app.targets.agent.web.fetching import Fetched, fetch
from tasks_app.targets.agent.web.messages import Comparison, Content, Difference, Unreadable

_SENDABLE = re.compile("[ -~]{1,500}")


@dataclass
class Findings:
    # For the model, a text for each source.
    news: list[str] = field(default_factory=list)
    # A sentence for each source that could not be read.
    failures: list[str] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)


async def look(execution: Execution, runtime: AgentRuntime, reach: Reach) -> Findings:
    known = await execution.database.call(sightings.known, execution.work)
    sources = [_Source(url, known) for url in readable(execution.work.job.watch, "A watched URL") or ()]
    findings = Findings()
    async with asyncio.TaskGroup() as fetches:
        for source in sources:
            fetches.create_task(source.fetch(runtime, reach))
    # One at a time, so that no run takes all of the worker's readers.
    for source in sources:
        await source.read(execution, runtime, findings)
    return findings


class _Source:
    def __init__(self, url: str, known: Sequence[Sighting]) -> None:
        self._url = url
        self._key = urls.key(url)
        own = [each for each in known if each.source == self._key]
        self._seen = next((each for each in own if each.task_id is None), None)
        self._in_hand = [_content(each) for each in own if each.task_id]
        self._fetched: Fetched | Unreadable
        self._took = timedelta()

    async def fetch(self, runtime: AgentRuntime, reach: Reach) -> None:
        began = time.monotonic()
        try:
            self._fetched = await fetch(runtime.client, reach, self._url, self._conditions)
        except Unreadable as error:
            self._fetched = error
        self._took = timedelta(seconds=time.monotonic() - began)

    async def read(self, execution: Execution, runtime: AgentRuntime, findings: Findings) -> None:
        name, fetched, seen = mask(self._url), self._fetched, self._seen
        trace = partial(execution.step, StepType.HTTP, f"GET {name}", execution.now() - self._took)
        try:
            if isinstance(fetched, Unreadable):
                raise fetched
            if not fetched.is_modified:
                trace(output="Not modified.")
                return
            secrets = urls.secrets(self._url)
            request = Comparison(fetched.download, _content(seen) if seen else None, self._in_hand, secrets)
            difference = await runtime.readers.read(execution, request)
        except Unreadable as error:
            trace(error=str(error))
            findings.failures.append(f"Could not read {name}. {error}")
            return
        told = " ".join(filter(None, (difference.warning, difference.news or "Nothing is new.")))
        trace(output=told)
        if difference.news:
            findings.news.append(f"Source: {name}\n{told}")
        validators = {} if difference.is_partial else _validators(fetched)
        if self._is_worth_saving(difference, validators):
            work = execution.work
            findings.sightings.append(
                Sighting(
                    id=new_id(execution.now()),
                    job_id=work.job.pk,
                    task_id=work.task_id,
                    source=self._key,
                    validators=validators,
                    **difference.content._asdict(),
                )
            )

    def _conditions(self, url: str) -> Mapping[str, str]:
        """A redirect may lead elsewhere than last time, where the same date would mean something else."""
        validators = dict(self._seen.validators if self._seen else {})
        return validators if validators.pop("of", None) == urls.key(url) else {}

    def _is_worth_saving(self, difference: Difference, validators: Mapping[str, str]) -> bool:
        if difference.news or difference.is_partial:
            return bool(difference.news)
        return self._seen is None or validators != self._seen.validators


def _content(sighting: Sighting) -> Content:
    return Content(sighting.entries, sighting.passages)


def _validators(fetched: Fetched) -> dict[str, str]:
    modified = fetched.headers.get("Last-Modified", "")
    conditions = {
        "If-None-Match": fetched.headers.get("ETag", ""),
        # It could change again within the same second, and keep its date.
        "If-Modified-Since": "" if modified == fetched.headers.get("Date") else modified,
    }
    usable = {name: value for name, value in conditions.items() if _SENDABLE.fullmatch(value)}
    return usable and usable | {"of": urls.key(fetched.download.url)}
