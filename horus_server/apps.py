from django.apps import AppConfig


class ServerConfig(AppConfig):
    name = "horus_server"
    label = "horus"
