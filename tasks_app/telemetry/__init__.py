"""Tells other systems about runs: OpenTelemetry their traces, and Sentry whose exception it is."""
