"""Turning a stored model into an MLflow model that carries its own scoring code."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dagan_core.scoring
from dagan.tasks.cache.store import digest_of

if TYPE_CHECKING:
    from mlflow.models import ModelSignature

    from dagan_core.scoring.model import Model

# Where an MLflow model keeps the files of `Model.save`.
STORED_MODEL = Path("data", "model")

_SCORING = Path(dagan_core.scoring.__file__).parent
_SCORING_NEEDS = ("numpy", "pandas", "lightgbm")


def pinned(distributions: Iterable[str]) -> list[str]:
    """Requirements for the installed versions, without a local part such as `+cpu`, which no index offers."""
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in distributions]


@contextmanager
def packaged_classifier(model: "Model", requirements: list[str], own_code: Path | None) -> Iterator[Path]:
    """A temporary folder with the MLflow model of a classifier. `own_code` is the module of a user's estimator.

    The scoring package is copied under a name made from its content, so that versions from different releases can be
    loaded into one process.
    """
    from mlflow import pyfunc
    from mlflow.models import Model as MlflowModel

    sources = sorted(_SCORING.rglob("*.py"))
    package = "dagan_scoring_" + digest_of([file.read_text(encoding="utf-8") for file in sources])[:12]
    with tempfile.TemporaryDirectory() as scratch:
        code, data, saved = Path(scratch, package), Path(scratch, STORED_MODEL.name), Path(scratch, "saved")
        shutil.copytree(_SCORING, code, ignore=shutil.ignore_patterns("__pycache__"))
        model.save(data)
        pyfunc.save_model(
            saved,
            loader_module=f"{package}.pyfunc",
            data_path=str(data),
            code_paths=[str(path) for path in (code, own_code) if path],
            pip_requirements=list(dict.fromkeys([*pinned(_SCORING_NEEDS), *model.requirements, *requirements])),
            mlflow_model=MlflowModel(signature=_signature(model), metadata=_columns(model)),
        )
        yield saved


def _signature(model: "Model") -> "ModelSignature":
    """Outputs only. Given inputs, MLflow would drop a column headed in another letter case before the model saw it."""
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    types = {"b": "boolean", "i": "long", "f": "double"}
    prediction = ColSpec(types.get(model.classes.dtype.kind, "string"), "prediction")
    return ModelSignature(outputs=Schema([prediction, *(ColSpec("double", f"proba_{c}") for c in model.classes)]))


def _columns(model: "Model") -> dict[str, Any]:
    return {"columns": {column.name: column.kind for column in model.schema.columns}}
