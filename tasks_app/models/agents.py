from ipaddress import ip_network
from typing import Any

from django.db import models

from horus.accounts.models import DEFAULT_TENANT, Account
from horus.core import money
from horus.core.ids import new_id
from horus.core.outbound.rules import Reach

EVERY_TENANT = "*"


def default_tenants() -> list[str]:
    return [DEFAULT_TENANT]


def _price() -> "models.DecimalField[Any, Any]":
    return money.column(help_text="USD per million tokens.")


def names_tenant(tenants: list[str], account: Account) -> bool:
    return EVERY_TENANT in tenants or account.tenant.name in tenants


class Agent(models.Model):
    """A named profile: instructions, model, tools and limits."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    name = models.CharField(max_length=200, unique=True)
    description = models.TextField(blank=True, help_text="Shown to those who may use it.")
    instructions = models.TextField(blank=True)

    model = models.CharField(max_length=200)
    base_url = models.CharField(max_length=2000, blank=True)
    api_key_env = models.CharField(max_length=200, blank=True, help_text="The name of a variable, not a key.")
    api_key_secret = models.CharField(
        max_length=100,
        blank=True,
        db_default="",
        default="",
        help_text="The name of a secret of the run's tenant.",
    )
    input_price = _price()
    output_price = _price()
    cache_read_price = _price()
    cache_write_price = _price()
    fallbacks = models.JSONField(default=list, blank=True)
    max_steps = models.PositiveIntegerField(default=25)
    max_output_tokens = models.PositiveIntegerField(null=True, blank=True)
    max_concurrency = models.PositiveIntegerField(
        null=True, blank=True, help_text="How many of its runs may work at once, on all workers together."
    )
    requests_per_minute = models.PositiveIntegerField(null=True, blank=True)
    context_tokens = models.PositiveIntegerField(null=True, blank=True)
    model_settings = models.JSONField(default=dict, db_default={}, blank=True)
    resume = models.BooleanField(default=True, db_default=True)

    tools = models.JSONField(default=list, blank=True)
    needs_approval = models.JSONField(
        default=list, blank=True, help_text="Tools that wait for a person's yes."
    )
    outcome_tools = models.BooleanField(
        default=True, help_text="Offer nothing_to_report and report_failure. Off for models without tools."
    )
    mcp_servers = models.JSONField("MCP servers", default=list, blank=True)
    fetch_networks = models.JSONField(
        default=list, blank=True, help_text="Non-public networks for fetch_url."
    )

    active = models.BooleanField(default=True)
    tenants = models.JSONField(default=default_tenants, blank=True, help_text='Who may use it; "*" is all.')
    roles = models.JSONField(
        default=list, blank=True, help_text="If any are listed, a user needs one of them."
    )
    applied_from = models.TextField(blank=True, help_text="The file whose `horus apply` made it.")
    templates = models.JSONField(
        null=True, blank=True, help_text="Fields as a file wrote them with variables."
    )
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return self.name

    @property
    def fetch_reach(self) -> Reach:
        """Where `fetch_url` and `watch` may go, whoever owns the run."""
        return Reach(networks=tuple(map(ip_network, self.fetch_networks)))

    def usable_by(self, account: Account) -> bool:
        if not self.active or account.is_operator:
            return self.active
        return names_tenant(self.tenants, account) and (
            not self.roles or not account.roles.isdisjoint(self.roles)
        )


class Report(models.Model):
    """What a schedule's agent remembers having said. Retention, which prunes runs, leaves it alone."""

    id = models.UUIDField(primary_key=True, editable=False)
    job = models.ForeignKey("Job", models.CASCADE, related_name="reports")
    text = models.TextField()
    created_at = models.DateTimeField()

    class Meta:
        verbose_name = "remembered report"

    def __str__(self) -> str:
        return str(self.id)


class Sighting(models.Model):
    """What a schedule has seen at one of the URLs that it watches."""

    id = models.UUIDField(primary_key=True, editable=False)
    job = models.ForeignKey("Job", models.CASCADE, related_name="sightings")
    source = models.CharField(max_length=64, help_text="The URL's hash.")
    task_id = models.UUIDField(
        null=True, blank=True, help_text="Until this task succeeds, it does not count."
    )
    validators = models.JSONField(default=dict, help_text="For a conditional request.")
    entries = models.JSONField(null=True, blank=True, help_text="The keys of a feed's entries.")
    passages = models.JSONField(null=True, blank=True, help_text="The lines of what is not a feed.")

    def __str__(self) -> str:
        return str(self.id)
