"""Agents: profiles, conversations and tools."""
