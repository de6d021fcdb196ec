from django.urls import path

from horus.member import views

urlpatterns = [
    path("", views.home, name="home"),
    # horus.throttling knows a sign-in by this name.
    path("login", views.sign_in, name="login"),
    path("logout", views.sign_out, name="logout"),
]
