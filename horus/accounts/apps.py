from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "horus.accounts"
    verbose_name = "Access"
