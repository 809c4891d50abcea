"""The error for a failure that is not the input's fault."""


class ServiceError(RuntimeError):
    """A server or a disk let the run down. The message says which and what to do, and needs no traceback."""
