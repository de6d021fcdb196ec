"""The screens for what operators define and schedules name: agents and channels."""
