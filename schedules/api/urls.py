from django.urls import path

from schedules.api import views

urlpatterns = [
    path("schedules", views.ScheduleList.as_view()),
    path("schedules/preview", views.Preview.as_view()),
    path("schedules/<uuid:id>", views.ScheduleDetail.as_view()),
    path("schedules/<uuid:id>/runs", views.ScheduleRuns.as_view()),
    path("entries", views.EntryList.as_view()),
    path("entries/<path:name>", views.EntryDetail.as_view()),
]
