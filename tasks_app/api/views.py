from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Q
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from horus.accounts import owners
from horus.accounts.authentication import caller
from horus.core.api.paging import PageQuery, page, page_schema, query_of
from horus.core.api.peers import peer, peer_is_in
from horus.core.errors import PermissionDenied
from tasks_app import metadata, operations
from tasks_app.api import shapes
from tasks_app.models import RunStatus, TaskStatus, Trigger
from tasks_app.operations import get_or_404
from tasks_app.spending.usage import When


class TaskQuery(PageQuery):
    status = serializers.ChoiceField(TaskStatus.values, required=False)
    schedule = serializers.UUIDField(required=False)


class TaskList(APIView):
    @extend_schema(parameters=[metadata.PARAMETER])
    @page_schema("tasks_list", "tasks", shapes.TaskSerializer, TaskQuery)
    def get(self, request: Request) -> Response:
        query = query_of(request, TaskQuery)
        filters: dict[str, Any] = {"status": query.get("status"), "job": query.get("schedule")}
        tasks = operations.tasks_for(caller(request)).filter(**{k: v for k, v in filters.items() if v})
        found, following = page(request, metadata.having(tasks, metadata.in_query(request.query_params)))
        return Response({"tasks": shapes.TaskSerializer(found, many=True).data, "next": following})

    @extend_schema(
        request=operations.OneOffInput,
        parameters=[OpenApiParameter("Idempotency-Key", location=OpenApiParameter.HEADER)],
        responses={201: shapes.TaskWithRunsSerializer},
    )
    def post(self, request: Request) -> Response:
        """Create a one-off task. An account that repeats an Idempotency-Key gets the first task."""
        owners.enrol(caller(request), request._request)
        task = operations.create_one_off(
            caller(request), request.data, request.headers.get("Idempotency-Key")
        )
        return Response(shapes.TaskWithRunsSerializer(task).data, status=201)


class TaskDetail(APIView):
    @extend_schema(responses=shapes.TaskWithRunsSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        task = get_or_404(operations.tasks_for(caller(request)), id, "task")
        return Response(shapes.TaskWithRunsSerializer(task).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        """Stop and delete a task. Only peers in HORUS_TASK_DELETE_NETWORKS may."""
        address = peer(request)
        # Behind a proxy on this host, the whole world would look like loopback.
        forwarded = "Forwarded" in request.headers or "X-Forwarded-For" in request.headers
        if not peer_is_in(request, settings.HORUS_TASK_DELETE_NETWORKS) or (
            forwarded and address and address.is_loopback
        ):
            raise PermissionDenied("Tasks may be deleted only from HORUS_TASK_DELETE_NETWORKS.")
        operations.delete_task(caller(request), id)
        return Response(status=204)


class TaskCancel(APIView):
    @extend_schema(request=None, responses=shapes.TaskWithRunsSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """Cancel a task. A running run stays `running` until its work has stopped."""
        return Response(shapes.TaskWithRunsSerializer(operations.cancel_task(caller(request), id)).data)


class RunQuery(PageQuery):
    status = serializers.ChoiceField(RunStatus.values, required=False)
    schedule = serializers.UUIDField(required=False)
    owner = serializers.CharField(required=False, help_text="An account's name.")
    trigger = serializers.ChoiceField(Trigger.values, required=False, help_text="`api` is a one-off.")
    since = When(required=False, help_text="A period, a date or a time: runs due or started from then on.")


class RunList(APIView):
    @extend_schema(parameters=[metadata.PARAMETER])
    @page_schema("runs_list", "runs", shapes.RunSerializer, RunQuery)
    def get(self, request: Request) -> Response:
        """The runs that the caller may see, and that match all that is given."""
        query = query_of(request, RunQuery)
        # Runs have no index by job, but tasks have.
        columns = {
            "status": "status",
            "schedule": "task__job",
            "owner": "owner__name",
            "trigger": "task__trigger",
        }
        filters = {column: query[name] for name, column in columns.items() if name in query}
        runs = operations.runs_for(caller(request)).filter(**filters)
        if since := query.get("since"):
            runs = runs.filter(Q(due_at__gte=since) | Q(started_at__gte=since))
        found, following = page(request, metadata.having(runs, metadata.in_query(request.query_params)))
        return Response({"runs": shapes.show_runs(found), "next": following})


class RunDetail(APIView):
    @extend_schema(responses=shapes.RunSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(shapes.show_run(get_or_404(operations.runs_for(caller(request)), id, "run")))


class RunAnswer(APIView):
    @extend_schema(request=operations.AnswerInput, responses=shapes.RunSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """Answer a paused run's question, or approve or deny its tool call."""
        return Response(shapes.show_run(operations.answer_run(caller(request), id, request.data)))


class TraceList(APIView):
    @page_schema("traces_list", "traces", shapes.TraceSerializer)
    def get(self, request: Request) -> Response:
        found, following = page(request, operations.traces_for(caller(request)).select_related(None))
        return Response({"traces": shapes.TraceSerializer(found, many=True).data, "next": following})


class TraceDetail(APIView):
    @extend_schema(responses=shapes.TraceWithStepsSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        run = get_or_404(operations.traces_for(caller(request)), id, "trace")
        return Response(shapes.TraceWithStepsSerializer(run).data)
