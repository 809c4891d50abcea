"""Turning a classifier or an imputer into an MLflow model that carries its own code."""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dagan_core.scoring
from dagan.tasks.runtime.digests import digest_of

if TYPE_CHECKING:
    from mlflow.models import Model as MlflowModel
    from mlflow.models import ModelSignature

    from dagan_core.imputation import Imputer
    from dagan_core.scoring.model import Model

# Where an MLflow model keeps the files of `Model.save`.
STORED_MODEL = Path("data", "model")

_SCORING = Path(dagan_core.scoring.__file__).parent
_CORE = _SCORING.parent
_OWN_IMPORT = re.compile(r"(?<=from )dagan_core\b")
_SCORING_NEEDS = ("numpy", "pandas", "lightgbm")
_IMPUTER_NEEDS = (*_SCORING_NEEDS, "pyarrow", "scipy", "scikit-learn", "joblib", "pydantic", "clevercsv", "lazy-loader")


def packaged_classifier(model: "Model", requirements: list[str], own_code: Path | None) -> AbstractContextManager[Path]:
    """A temporary folder with the MLflow model of a classifier. `own_code` is the module of a user's estimator."""
    from mlflow.models import Model as MlflowModel

    needs = [*_pinned(_SCORING_NEEDS), *model.requirements, *requirements]
    description = MlflowModel(signature=_signature(model), metadata=_columns(model))
    return _packaged(model.save, _SCORING, "pyfunc", needs, own_code, description)


def packaged_imputer(imputer: "Imputer") -> AbstractContextManager[Path]:
    """A temporary folder with the MLflow model of an imputer."""
    is_neural = any(member.kind == "network" for member in imputer.ensemble_.members.values())
    return _packaged(imputer.save, _CORE, "imputation.pyfunc", _pinned([*_IMPUTER_NEEDS, *["torch"] * is_neural]))


@contextmanager
def _packaged(
    save: Callable[[Path], object],
    package: Path,
    loader: str,
    requirements: list[str],
    own_code: Path | None = None,
    description: "MlflowModel | None" = None,
) -> Iterator[Path]:
    """The model carries a copy of `package`, which holds its `loader` module.

    The copy is named after its content, so that it loads beside the installed code and beside other releases' copies.
    """
    from mlflow import pyfunc

    sources = {
        file.relative_to(package).as_posix(): file.read_text(encoding="utf-8")
        for pattern in ("*.py", "*.pyi")
        for file in package.rglob(pattern)
    }
    name = f"dagan_{package.name.removeprefix('dagan_')}_{digest_of(sources)[:12]}"
    with tempfile.TemporaryDirectory() as scratch:
        code, data, saved = Path(scratch, name), Path(scratch, STORED_MODEL.name), Path(scratch, "saved")
        for file, text in sources.items():
            (code / file).parent.mkdir(parents=True, exist_ok=True)
            (code / file).write_text(_OWN_IMPORT.sub(name, text), encoding="utf-8")
        save(data)
        pyfunc.save_model(
            saved,
            loader_module=f"{name}.{loader}",
            data_path=str(data),
            code_paths=[str(path) for path in (code, own_code) if path],
            pip_requirements=list(dict.fromkeys(requirements)),
            mlflow_model=description,
        )
        yield saved


def _pinned(distributions: Iterable[str]) -> list[str]:
    """Requirements for the installed versions, without a local part such as `+cpu`, which no index offers."""
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in distributions]


def _signature(model: "Model") -> "ModelSignature":
    """Outputs only. Given inputs, MLflow would drop a column headed in another letter case before the model saw it."""
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    types = {"b": "boolean", "i": "long", "f": "double"}
    prediction = ColSpec(types.get(model.classes.dtype.kind, "string"), "prediction")
    return ModelSignature(outputs=Schema([prediction, *(ColSpec("double", f"proba_{c}") for c in model.classes)]))


def _columns(model: "Model") -> dict[str, Any]:
    return {"columns": {column.name: column.kind for column in model.schema.columns}}
