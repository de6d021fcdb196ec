from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

from horus_server import demo
from horus_server.console.admin.spending import budgets_page
from horus_server.member import answer
from horus_server.member import views as member
from horus_server.monitoring import health, metrics

admin.autodiscover()

urlpatterns = [
    path("", member.home, name="home"),
    # horus_server.throttling knows a sign-in by this name.
    path("login", member.sign_in, name="login"),
    path("logout", member.sign_out, name="logout"),
    path("answer/<token>", answer.page),
    path("admin", RedirectView.as_view(url="/admin/")),
    path("admin/budgets/", admin.site.admin_view(budgets_page.view), name="budgets"),
    path("admin/", admin.site.urls),
    path("api/", include("schedules.api.urls")),
    path("api/", include("tasks_app.api.urls")),
    path("api/", include("horus_server.api.urls")),
    path("api/health", health.Health.as_view()),
    path("api/health/scheduler", health.SchedulerHealth.as_view()),
    path("api/schema", SpectacularAPIView.as_view(authentication_classes=[]), name="schema"),
    path("api/docs", SpectacularSwaggerView.as_view(authentication_classes=[])),
    path("metrics", metrics.Metrics.as_view()),
    path("demo/receiver", demo.receiver),
]

handler400 = "horus_server.error_pages.bad_request"
handler404 = "horus_server.error_pages.not_found"
handler500 = "horus_server.error_pages.server_error"
