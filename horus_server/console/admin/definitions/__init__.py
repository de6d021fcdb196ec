"""The screens for what operators define: agents, channels and subscriptions."""
