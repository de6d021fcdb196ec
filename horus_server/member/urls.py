from django.urls import path

from horus_server.member import views

urlpatterns = [
    path("", views.home, name="home"),
    # horus_server.throttling knows a sign-in by this name.
    path("login", views.sign_in, name="login"),
    path("logout", views.sign_out, name="logout"),
]
