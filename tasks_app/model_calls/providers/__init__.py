"""Providers' SDKs, keys and settings, and what their errors mean."""
