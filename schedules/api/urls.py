from django.urls import path

from schedules.api import triggers, views

urlpatterns = [
    path("schedules", views.ScheduleList.as_view()),
    path("schedules/preview", views.Preview.as_view()),
    path("schedules/<uuid:id>", views.ScheduleDetail.as_view()),
    path("schedules/<uuid:id>/runs", views.ScheduleRuns.as_view()),
    path("schedules/<uuid:id>/inputs", triggers.Inputs.as_view()),
    path("schedules/<uuid:id>/backfill", triggers.Backfill.as_view()),
    path("hooks/<uuid:id>", triggers.Hook.as_view()),
    path("entries", views.EntryList.as_view()),
    path("entries/<path:name>", views.EntryDetail.as_view()),
]
