"""Agents and schedules as YAML files: `horus apply` and `horus export`."""
