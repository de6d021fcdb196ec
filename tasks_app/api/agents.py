"""The routes for agents."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as fields
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from horus.accounts.authentication import caller
from horus.core.api.paging import PageQuery, page, page_schema, query_of
from horus.core.api.shapes import shown_as
from tasks_app.models import Agent
from tasks_app.operations import agents, conversations
from tasks_app.spending import prices
from tasks_app.targets.agent.profiles import AgentInput


class AgentSerializer(Serializer[Any]):
    id = fields.UUIDField()
    name = fields.CharField()
    description = fields.CharField()


class AgentProfileSerializer(Serializer[Any]):
    """Each field that an agent is given, with what may be a secret masked."""

    id = fields.UUIDField()
    unpriced = fields.BooleanField(help_text="One of its models has no known price.")
    created_at = fields.DateTimeField()
    updated_at = fields.DateTimeField()

    def get_fields(self) -> dict[str, Any]:
        return {name: shown_as(given) for name, given in AgentInput().fields.items()} | super().get_fields()

    def to_representation(self, agent: Agent) -> dict[str, Any]:
        known = {"id": agent.pk, "created_at": agent.created_at, "updated_at": agent.updated_at}
        known["unpriced"] = bool(prices.unpriced_models(agent))
        return super().to_representation(agents.shown(agent) | known)


class AgentQuery(PageQuery):
    scope = fields.ChoiceField(
        ["usable", "all"],
        default="usable",
        help_text="`all` is for operators. It adds the inactive agents, and each item is an AgentProfile.",
    )


class AgentList(APIView):
    @page_schema("agents_list", "agents", AgentSerializer, AgentQuery)
    def get(self, request: Request) -> Response:
        """The agents that the caller may use."""
        whole = query_of(request, AgentQuery)["scope"] == "all"
        found, following = page(
            request, (agents.profiles_for if whole else conversations.agents_for)(caller(request))
        )
        shape = AgentProfileSerializer if whole else AgentSerializer
        return Response({"agents": shape(found, many=True).data, "next": following})

    @extend_schema(request=AgentInput, responses={201: AgentProfileSerializer})
    def post(self, request: Request) -> Response:
        """Define an agent. For operators."""
        return Response(AgentProfileSerializer(agents.create(caller(request), request.data)).data, status=201)


class AgentDetail(APIView):
    @extend_schema(responses=AgentProfileSerializer)
    def get(self, request: Request, name: str) -> Response:
        """For operators."""
        return Response(AgentProfileSerializer(agents.get(caller(request), name)).data)

    @extend_schema(request=AgentInput, responses=AgentProfileSerializer)
    def patch(self, request: Request, name: str) -> Response:
        """Change the fields that are given. A masked value stays as it is. For operators."""
        return Response(AgentProfileSerializer(agents.update(caller(request), name, request.data)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, name: str) -> Response:
        """409 while a schedule uses it. Its conversations and usage stay. For operators."""
        agents.delete(caller(request), name)
        return Response(status=204)
