"""What every booster is trained with."""

from typing import Any


def base_parameters(seed: int) -> dict[str, Any]:
    """Quiet, on one core, and repeatable: by default LightGBM chooses its histograms' layout by timing both."""
    return {"num_threads": 1, "force_col_wise": True, "deterministic": True, "seed": seed % 2**31, "verbosity": -1}
