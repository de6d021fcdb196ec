"""The routes for channels. All are for operators."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as fields
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from horus.accounts.authentication import caller
from horus.core.api.paging import page, page_schema
from horus.core.api.shapes import Shape
from tasks_app.models import Channel
from tasks_app.operations import channels
from tasks_app.targets.delivery.channels import ChannelInput, shown_url


class ChannelSerializer(Shape):
    id = fields.UUIDField()
    name = fields.CharField()
    url = fields.SerializerMethodField(help_text="All but its scheme is masked.")
    tenants = fields.ListField(child=fields.CharField(), help_text="Who may use it, or * for all.")
    created_at = fields.DateTimeField()

    def get_url(self, channel: Channel) -> str:
        return shown_url(channel)


class ChannelList(APIView):
    @page_schema("channels_list", "channels", ChannelSerializer)
    def get(self, request: Request) -> Response:
        found, following = page(request, channels.channels_for(caller(request)))
        return Response({"channels": ChannelSerializer(found, many=True).data, "next": following})

    @extend_schema(request=ChannelInput, responses={201: ChannelSerializer})
    def post(self, request: Request) -> Response:
        """Name an Apprise URL, for schedules' `deliver_to` and `alert_to`."""
        return Response(ChannelSerializer(channels.create(caller(request), request.data)).data, status=201)


class ChannelDetail(APIView):
    @extend_schema(responses=ChannelSerializer)
    def get(self, request: Request, name: str) -> Response:
        return Response(ChannelSerializer(channels.get(caller(request), name)).data)

    @extend_schema(request=ChannelInput, responses=ChannelSerializer)
    def patch(self, request: Request, name: str) -> Response:
        """Change the fields that are given. Schedules follow a new name. The masked URL changes nothing."""
        return Response(ChannelSerializer(channels.update(caller(request), name, request.data)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, name: str) -> Response:
        """Deliveries to it fail from then on."""
        channels.delete(caller(request), name)
        return Response(status=204)
