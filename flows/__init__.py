"""The order of the stages."""

import dagan.tasks  # noqa: F401  It turns the libraries' telemetry off, which must precede their import.
