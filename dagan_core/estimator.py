"""The whole method as one scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from dagan_core import stages
from dagan_core.data.datasets import Source, Target
from dagan_core.data.inferred_source import infer_source
from dagan_core.evaluation.comparison import evaluate
from dagan_core.learners.base_rates import BaseRates
from dagan_core.scoring.errors import InputError
from dagan_core.settings import Device, Effort, Method, MethodSettings, Objective, checked
from dagan_core.tables.settings import TableSettings

_DEFAULTS = MethodSettings()


class AdaptiveClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that is adapted to the gaps of other tables, from their unlabelled rows.

    Parameters
    ----------
    method : "dagan", or "paper" for the paper as written.
    effort : "fast", "default", or "best", which searches settings for `time_limit` seconds.
    random_state : the same integer gives the same model as `dagan run --seed`.
    objective : what one model minimises over several targets; see `MethodSettings`.
    device : "auto", "cpu" or "cuda", for training. A fitted model always predicts on the CPU.
    estimator : a scikit-learn-compatible classifier to retrain in place of the built-in one.
    table : `TableSettings` or a dict of them: columns to ignore, types to override, markers of gaps.

    Attributes
    ----------
    classes_ : the labels, in their own spelling, in the order of `predict_proba`.
    model_, unadapted_ : the adapted model, and the same classifier trained on the source as it is.
    evaluation_ : what each target is estimated to gain, with intervals and the reasons for any doubt.
    """

    def __init__(
        self,
        method: Method = _DEFAULTS.method,
        effort: Effort = _DEFAULTS.effort,
        random_state: int | np.random.RandomState | None = _DEFAULTS.seed,
        *,
        objective: Objective = _DEFAULTS.objective,
        time_limit: float = _DEFAULTS.time_limit,
        device: Device = _DEFAULTS.device,
        estimator: Any = None,
        table: TableSettings | dict[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.effort = effort
        self.random_state = random_state
        self.objective = objective
        self.time_limit = time_limit
        self.device = device
        self.estimator = estimator
        self.table = table

    def fit(
        self,
        X: Any,
        y: Any,
        targets: Mapping[str, Any] | None = None,
        *,
        groups: Any = None,
        base_rates: BaseRates | None = None,
    ) -> Self:
        """Fit on raw rows `X` and labels `y`, adapted to each named table in `targets`.

        A target may have a column with the name of `y`, for the rows whose labels are known. `base_rates`
        gives the shares of any classes at any targets, as in `{"north": {"yes": 0.08}}`. `groups` has a key for
        each row of `X`, such as a patient's number, and keeps the rows of one key together in every split.
        """
        settings, table = self._settings()
        frame = self._frame(X, reset=True)
        label = str(y.name) if isinstance(y, pd.Series) and y.name is not None else _unused_name(frame)
        if label in frame:
            raise InputError(f'X holds the label column "{label}". Drop it, or the model would learn to copy it.')
        if y is None:
            raise InputError("AdaptiveClassifier requires y to be passed, but the target y is None.")
        labels = y if isinstance(y, pd.Series) else pd.Series(column_or_1d(y, warn=True))
        check_consistent_length(frame, labels)
        frame = frame.assign(**{label: labels.array})
        source = infer_source(frame, label, table, groups)
        prepared = self._prepare(source, {} if targets is None else targets)

        made = stages.adapt(source, prepared, settings, self.estimator, base_rates)
        self.model_, self.unadapted_, self.classes_ = made.candidate.model, made.unadapted, made.candidate.model.classes
        models, cross_fitted = (self.model_, self.unadapted_, None), made.candidate.cross_fitted
        self.evaluation_ = evaluate(source, prepared, made.augmented, *models, settings.seed, cross_fitted=cross_fitted)
        return self

    def predict_proba(self, X: Any, target: str | None = None) -> np.ndarray:
        """(rows, classes) probabilities for raw rows. A frame's columns are matched by name.

        A row names its site in a column `dagan_target`, or else by `target`. Any other gets the general model.
        """
        check_is_fitted(self)
        return self.model_.predict_proba(self._frame(X), target)

    def predict(self, X: Any, target: str | None = None) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(self._frame(X), target)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _settings(self) -> tuple[MethodSettings, TableSettings]:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        chosen = {name: value for name, value in self.get_params(False).items() if name in MethodSettings.model_fields}
        method = checked(MethodSettings, chosen | {"seed": int(seed)})
        return method, checked(TableSettings, self.table or {}, "table: ")

    def _frame(self, X: Any, reset: bool = False) -> pd.DataFrame:
        """Frames are matched by name, in the schema. Arrays are matched by position, so their width must fit."""
        if not isinstance(X, pd.DataFrame):
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        if reset or isinstance(X, np.ndarray):
            validate_data(self, X, reset=reset, skip_check_array=True)
        return pd.DataFrame(X)

    def _prepare(self, source: Source, targets: Mapping[str, Any]) -> dict[str, Target]:
        if not isinstance(targets, Mapping):
            raise InputError('targets must map a name to each table, as in targets={"clinic": rows}.')
        prepared = {}
        for name in sorted(targets, key=str):
            try:
                prepared[str(name)] = Target.prepare(source.encoding, self._frame(targets[name])).beside(source)
            except InputError as error:
                raise InputError(f'Target "{name}": {error}') from None
        return prepared


def _unused_name(frame: pd.DataFrame) -> str:
    taken = {str(column).strip().casefold() for column in frame.columns}
    return next(name for name in (f"label{number or ''}" for number in range(len(taken) + 1)) if name not in taken)
