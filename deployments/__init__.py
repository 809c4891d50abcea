"""Schedules, triggers and the local servers."""

import dagan.tasks  # noqa: F401  It turns the libraries' telemetry off, which must precede their import.
