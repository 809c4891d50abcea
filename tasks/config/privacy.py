"""Keeping users' rows off servers that they have not chosen to share them with."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from dagan_core.scoring.errors import InputError

# The address of a Prefect server that DAGAN itself started for the home.
OWN_SERVER_VARIABLE = "DAGAN_OWN_PREFECT_API_URL"


class WithheldError(InputError):
    """A refusal whose message is fit for a remote log. `cause` is the full one, which may quote cells."""

    cause = ""


def uses_remote_server() -> bool:
    """Whether logs and artifacts go to a server outside the home.

    A loopback address counts as outside too: it is often a tunnel.
    """
    from prefect.settings import get_current_settings

    remote_prefect = (get_current_settings().api.url or "") not in ("", os.environ.get(OWN_SERVER_VARIABLE))
    mlflow = filter(None, map(os.environ.get, ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI")))
    return remote_prefect or not all(uri.startswith(("sqlite:", "file:")) for uri in mlflow)


@contextmanager
def withholding_cells(private: bool, step: str) -> Iterator[None]:
    """If `private`, replace a refusal before Prefect can log it, and give the full one to the local log only."""
    try:
        yield
    except InputError as error:
        if not private or isinstance(error, WithheldError):
            raise
        logging.getLogger("dagan").error("%s", error)
        withheld = WithheldError(
            f'The input to "{step}" was refused. The cause may quote its cells, so it is shown only in the output of '
            "the process that ran the flow."
        )
        withheld.cause = str(error)
        raise withheld from None
