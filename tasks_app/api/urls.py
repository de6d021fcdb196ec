from django.urls import path

from tasks_app.api import agents, budgets, channels, conversations, secrets, subscriptions, usage, views

urlpatterns = [
    path("tasks", views.TaskList.as_view()),
    path("tasks/<uuid:id>", views.TaskDetail.as_view()),
    path("tasks/<uuid:id>/cancel", views.TaskCancel.as_view()),
    path("runs", views.RunList.as_view()),
    path("runs/<uuid:id>", views.RunDetail.as_view()),
    path("runs/<uuid:id>/answer", views.RunAnswer.as_view()),
    path("agents", agents.AgentList.as_view()),
    path("agents/<path:name>", agents.AgentDetail.as_view()),
    path("channels", channels.ChannelList.as_view()),
    path("channels/<str:name>", channels.ChannelDetail.as_view()),
    path("conversations", conversations.ConversationList.as_view()),
    path("conversations/<uuid:id>", conversations.ConversationDetail.as_view()),
    path("conversations/<uuid:id>/messages", conversations.ConversationMessages.as_view()),
    path("usage", usage.UsageReport.as_view()),
    path("write-offs", budgets.WriteOffList.as_view()),
    path("write-offs/release", budgets.WriteOffRelease.as_view()),
    path("tenants/<path:name>/secrets/<str:secret>", secrets.SecretDetail.as_view()),
    path("tenants/<path:name>/secrets", secrets.SecretList.as_view()),
    path("subscriptions", subscriptions.SubscriptionList.as_view()),
    path("subscriptions/<uuid:id>", subscriptions.SubscriptionDetail.as_view()),
    path("traces", views.TraceList.as_view()),
    path("traces/<uuid:id>", views.TraceDetail.as_view()),
]
