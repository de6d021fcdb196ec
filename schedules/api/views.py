from typing import Any
from uuid import UUID

from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from horus.accounts import owners, rights
from horus.accounts.authentication import caller
from horus.accounts.models import Account
from horus.core.api import etags
from horus.core.api.paging import PageQuery, page, page_schema, query_of
from horus.core.errors import PermissionDenied
from schedules import operations
from schedules.api.shapes import (
    EntrySerializer,
    PreviewSerializer,
    ScheduleSerializer,
    show_schedule,
    show_schedules,
)
from schedules.inputs import EntryInput, PreviewInput, RunNowInput, ScheduleInput
from schedules.models import Schedule
from schedules.operations import entries
from tasks_app import metadata
from tasks_app.api.shapes import RunSerializer, show_run, show_runs


class ScheduleQuery(PageQuery):
    scope = serializers.ChoiceField(["own", "tenant"], default="own")


class ScheduleList(APIView):
    @extend_schema(parameters=[metadata.PARAMETER])
    @page_schema(
        "schedules_list",
        "schedules",
        ScheduleSerializer,
        ScheduleQuery,
        can_schedule=serializers.BooleanField(),
        can_view_tenant=serializers.BooleanField(),
    )
    def get(self, request: Request) -> Response:
        actor = caller(request)
        can = {"can_schedule": rights.can_schedule(actor), "can_view_tenant": rights.can_view_tenant(actor)}
        if query_of(request, ScheduleQuery)["scope"] == "own":
            schedules = operations.own_schedules(actor)
        elif can["can_view_tenant"]:
            schedules = operations.schedules_for(actor)
        else:
            raise PermissionDenied(
                "Seeing the tenant's schedules needs can_manage_tenant, or a role in SCHEDULE_ADMIN_ROLES."
            )
        schedules = metadata.having(schedules, metadata.in_query(request.query_params))
        found, following = page(request, schedules if can["can_schedule"] else schedules.none())
        return Response({"schedules": show_schedules(found, actor), "next": following, **can})

    @extend_schema(parameters=[etags.ETAG], request=ScheduleInput, responses={201: ScheduleSerializer})
    def post(self, request: Request) -> Response:
        actor = caller(request)
        owners.enrol(actor, request._request)
        return _schedule_response(operations.create_schedule(actor, request.data), actor, status=201)


class ScheduleDetail(APIView):
    @extend_schema(parameters=[etags.ETAG], responses=ScheduleSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        actor = caller(request)
        return _schedule_response(operations.get_schedule(actor, id), actor)

    @extend_schema(
        parameters=[etags.IF_MATCH, etags.ETAG],
        request=ScheduleInput,
        responses={200: ScheduleSerializer, 412: etags.MISMATCH},
    )
    def patch(self, request: Request, id: UUID) -> Response:
        _enrol_owner(request, id)
        actor = caller(request)
        schedule = operations.update_schedule(actor, id, request.data, etags=etags.expected(request))
        return _schedule_response(schedule, actor)

    @extend_schema(parameters=[etags.IF_MATCH], responses={204: None, 412: etags.MISMATCH})
    def delete(self, request: Request, id: UUID) -> Response:
        operations.delete_schedule(caller(request), id, etags=etags.expected(request))
        return Response(status=204)


class ScheduleRuns(APIView):
    @page_schema("schedules_runs_list", "runs", RunSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        found, following = page(request, operations.runs_of(caller(request), id))
        return Response({"runs": show_runs(found), "next": following})

    @extend_schema(request=RunNowInput, responses={201: RunSerializer})
    def post(self, request: Request, id: UUID) -> Response:
        """Run now. It leaves `next_run_at` alone, and works on a disabled schedule."""
        _enrol_owner(request, id)
        return Response(show_run(operations.run_now(caller(request), id, request.data)), status=201)


def _schedule_response(schedule: Schedule, viewer: Account, status: int = 200) -> Response:
    return Response(show_schedule(schedule, viewer), status=status, headers=etags.headers(schedule.etag))


def _enrol_owner(request: Request, id: UUID) -> None:
    actor = caller(request)
    if operations.get_schedule(actor, id).job.owner == actor:
        owners.enrol(actor, request._request)


class Preview(APIView):
    @extend_schema(request=PreviewInput, responses=PreviewSerializer)
    def post(self, request: Request) -> Response:
        """An expression in words, with its next slots. Nothing is stored."""
        return Response(PreviewSerializer(operations.preview(request.data, caller(request))).data)


class PruneQuery(serializers.Serializer[Any]):
    prune = serializers.BooleanField(default=False, help_text="Cancel the caller's other entries.")


class EntryList(APIView):
    @page_schema("entries_list", "tasks", EntrySerializer)
    def get(self, request: Request) -> Response:
        found, following = page(request, entries.entries_of(caller(request)))
        return Response({"tasks": EntrySerializer(found, many=True).data, "next": following})

    @extend_schema(
        parameters=[PruneQuery],
        request=PolymorphicProxySerializer("Entries", [EntryInput, EntryInput(many=True)], None, many=False),
        responses=inline_serializer(
            "Registered",
            {
                "ok": serializers.BooleanField(),
                "warnings": serializers.ListField(
                    child=serializers.CharField(), required=False, help_text="Left out if there are none."
                ),
            },
        ),
    )
    def post(self, request: Request) -> Response:
        """Register one entry or a list of up to 1,000. The same name again replaces every field."""
        prune = query_of(request, PruneQuery)["prune"]
        warnings = entries.register(caller(request), request.data, prune=prune)
        return Response({"ok": True, "warnings": warnings} if warnings else {"ok": True})


class EntryDetail(APIView):
    @extend_schema(responses={200: inline_serializer("Cancelled", {"cancelled": serializers.BooleanField()})})
    def delete(self, request: Request, name: str) -> Response:
        return Response({"cancelled": entries.cancel(caller(request), name)})
