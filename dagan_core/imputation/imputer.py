"""The imputer, as a scikit-learn transformer."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dagan_core.fitting.deadline import Deadline
from dagan_core.imputation import parameters, predictions
from dagan_core.imputation.choice import Chooser
from dagan_core.imputation.ensemble import Ensemble
from dagan_core.imputation.explanation import Explanation, explain_class, explain_rows
from dagan_core.imputation.featurizers import Featurizer
from dagan_core.imputation.filling import Filling, ImputationWarning, draw_tables, fill_table
from dagan_core.imputation.label_shift import LabelShift
from dagan_core.imputation.quality import report_quality
from dagan_core.imputation.request import resolve_request
from dagan_core.imputation.search import ModelName
from dagan_core.imputation.settings import ImputerSettings
from dagan_core.imputation.training import train_ensemble
from dagan_core.scoring.errors import InputError
from dagan_core.scoring.manifest import read_manifest, write_manifest
from dagan_core.scoring.parsing.cells import quote
from dagan_core.scoring.parsing.headers import find_column, list_names
from dagan_core.scoring.schema import Kind
from dagan_core.settings import Effort
from dagan_core.tables.settings import TableSettings

SEARCH_SECONDS = 300
SHARE_FOR_FITTING = 0.85  # of a time limit; the rest is for blending, and for the step under way when time runs out


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills gaps in a table of numbers, categories, dates and text. Observed cells never change.

    Args:
        columns: The columns to fill. By default, every column that can be filled.
        inputs: The columns to fill them from. By default, all.
        min_precision: Fill a category only where this share of fills is right on unseen rows.
        types: The type of a column, where the inferred one is wrong.
        featurizers: For a column, "words", "characters", "lstm", "calendar", a `Featurizer`, or a list of them.
        models: Which of "mixture", "linear", "trees" and "network" to blend. By default it depends on the table.
        effort: "fast" trains less. "best" tries random settings until `time_limit`, by default 300 seconds.
        time_limit: The seconds within which `fit` returns.
        class_weight: "balanced", or `{column: {class: weight}}`. A fill is the class with the largest probability
            times weight; the probabilities stay calibrated.
        correct_label_shift: Reweigh the classes where a table's gaps hold another mix of them than training did.
            A row's fill then depends on the other rows.
        table_settings: Markers for gaps, the order of day and month, columns to ignore, and the `group` that says
            whose each row is.
        random_state: The same seed and table give the same fills, unless a time limit cuts in.

    Attributes:
        quality_: For each column, the held-out error beside that of the mean or the mode.
        skipped_: Why each other column is not filled.
        trials_: The models that were fitted, with their settings and held-out loss.
    """

    def __init__(
        self,
        columns: Sequence[Hashable] | None = None,
        *,
        inputs: Sequence[Hashable] | None = None,
        min_precision: float | None = None,
        types: Mapping[Hashable, Kind] | None = None,
        featurizers: Mapping[Hashable, parameters.FeaturizerChoice] | None = None,
        models: Sequence[ModelName] | None = None,
        effort: Effort = "default",
        time_limit: float | None = None,
        class_weight: parameters.ClassWeight = None,
        correct_label_shift: bool = False,
        table_settings: TableSettings | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.columns = columns
        self.inputs = inputs
        self.min_precision = min_precision
        self.types = types
        self.featurizers = featurizers
        self.models = models
        self.effort = effort
        self.time_limit = time_limit
        self.class_weight = class_weight
        self.correct_label_shift = correct_label_shift
        self.table_settings = table_settings
        self.random_state = random_state

    @classmethod
    def from_settings(cls, settings: ImputerSettings, table_settings: TableSettings | None = None) -> Self:
        """The imputer that a command or a flow asks for. An empty or zero setting keeps the parameter's default."""
        given = {name: value for name, value in settings.model_dump(exclude={"seed"}).items() if value}
        return cls(**given, table_settings=table_settings, random_state=settings.seed)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from the observed cells of `X`. `y` is ignored."""
        parameters.check_parameters(self.get_params(deep=False))
        seconds = self.time_limit or (SEARCH_SECONDS if self.effort == "best" else np.inf)
        deadline = Deadline.within(SHARE_FOR_FITTING * seconds)
        table, exact = parameters.as_frame(X), self.min_precision is not None
        settings = self.table_settings or TableSettings()
        types = settings.types | {str(name): kind for name, kind in (self.types or {}).items()}
        settings = settings.model_copy(update={"types": types})
        request, rows = resolve_request(table, self.columns, self.inputs, self.featurizers or {}, settings, exact)
        ensemble, trials = train_ensemble(
            request,
            table,
            rows,
            parameters.read_row_weights(sample_weight, len(rows)),
            featurizers=parameters.read_featurizers(self.featurizers or {}, request.schema),
            models=self.models,
            effort=self.effort,
            exact=exact,
            seed=int(np.random.default_rng(self.random_state).integers(2**31)),
            deadline=deadline,
        )
        self._adopt(ensemble, trials, all(isinstance(name, str) for name in table.columns))
        return self

    def transform(self, X: Any) -> Any:
        """`X` with its gaps filled. A warning names each column whose gaps are left, and says why."""
        filling = self.fill(X)
        for note in filling.notes:
            warnings.warn(note, ImputationWarning, stacklevel=3)
        return filling.table if isinstance(X, pd.DataFrame) else filling.table.to_numpy()

    def fill(self, X: Any) -> Filling:
        """`transform`, with its counts and notes as a result in place of warnings."""
        choosers = self._choosers()
        filling = fill_table(self.ensemble_, self._frame(X), choosers, self.correct_label_shift)
        layout, filled = self.ensemble_.layout, filling.columns.index[filling.columns["filled"] > 0]
        numbers = [layout.columns[j].name for j in layout.scales if layout.columns[j].name in filled]
        if numbers and self.min_precision is not None:
            filling.notes.append(f"min_precision is for categories, so every gap of {list_names(numbers)} was filled.")
        return filling

    def sample(self, X: Any, draws: int = 20) -> list[Any]:
        """`draws` completions of `X`, each with its gaps drawn at random, for analyses that carry the uncertainty.

        Every gap that has a model is filled, whatever `min_precision` and `class_weight` say.
        """
        fillings = self.draw(X, draws)
        for note in fillings[0].notes:
            warnings.warn(note, ImputationWarning, stacklevel=2)
        return [each.table if isinstance(X, pd.DataFrame) else each.table.to_numpy() for each in fillings]

    def draw(self, X: Any, draws: int = 20) -> list[Filling]:
        """`sample`, with its counts and notes as results in place of warnings."""
        if isinstance(draws, bool) or not isinstance(draws, int | np.integer) or draws < 1:
            raise InputError(f"draws must be a whole number of 1 or more, not {draws!r}.")
        choosers, random = self._choosers(), np.random.default_rng(self.random_state)
        return draw_tables(self.ensemble_, self._frame(X), choosers, self.correct_label_shift, draws, random)

    def predict_proba(self, X: Any, column: Hashable | None = None) -> pd.DataFrame:
        """The calibrated probability of each class, for every row. A row's own cell in `column` is not looked at."""
        return predictions.probabilities(*self._ask(X, column), self.correct_label_shift)

    def predict_top_k(self, X: Any, column: Hashable | None = None, k: int = 3) -> pd.DataFrame:
        """Each row's likeliest classes: `candidate_1`, `probability_1` and so on."""
        return predictions.top_candidates(self.predict_proba(X, column), k)

    def predict_interval(self, X: Any, column: Hashable | None = None, coverage: float = 0.9) -> pd.DataFrame:
        """Each row's `estimate` of a number or date, and the `low` and `high` that hold `coverage` of cells."""
        return predictions.intervals(*self._ask(X, column), coverage)

    def check_label_shift(self, X: Any, column: Hashable | None = None) -> LabelShift:
        """Whether the rows of `X` hold another mix of classes than the training rows. Their own cells are not used."""
        return predictions.label_shift(*self._ask(X, column))

    def explain(self, X: Any, column: Hashable | None = None, value: Any = None, top: int = 10) -> Explanation:
        """The columns and the `top` words that lead to class `value` in the rows of `X`, or that move a number."""
        ensemble, rows, position = self._ask(X, column)
        if not len(rows) or (value is None) == bool(ensemble.layout.classes[position]):
            raise InputError("explain needs some rows, and a value if and only if the column is a category.")
        label = None if value is None else parameters.find_class(ensemble.layout, position, value)
        return explain_class(ensemble, rows, position, label, top)

    def explain_cell(self, X: Any, row: Hashable, column: Hashable | None = None, top: int = 10) -> Explanation:
        """The columns and the `top` words behind the fill of one cell, whose `row` is a label of the index."""
        table = self._frame(X)
        if (found := int(table.index.isin([row]).sum())) != 1:
            raise InputError(f"the index must have {quote(row)} once, and has it {found} times.")
        ensemble, rows, position = self._ask(table.loc[[row]], column)
        chooser = self._choosers().get(position)
        label = int(chooser.best(ensemble.estimate_column(rows, position))[0][0]) if chooser else None
        return explain_rows(ensemble, rows, position, label, top)

    @property
    def quality_(self) -> pd.DataFrame:
        choosers = self._choosers()
        return report_quality(self.ensemble_, choosers)

    def save(self, folder: str | Path) -> None:
        """Write JSON, npz and LightGBM's text into `folder`."""
        check_is_fitted(self, "ensemble_")
        stored = {
            "parameters": parameters.to_json(self.get_params(deep=False)),
            "trials": self.trials_.to_dict("records"),
        }
        self.ensemble_.save(Path(folder))
        write_manifest(Path(folder), "imputer", 1, stored | {"named": hasattr(self, "feature_names_in_")})

    @classmethod
    def load(cls, folder: str | Path, featurizers: Sequence[type[Featurizer]] = ()) -> Self:
        """Nothing stored names code to run, so pass the classes of any `featurizers` of your own."""
        stored = read_manifest(Path(folder), "imputer", 1)
        ensemble = Ensemble.load(Path(folder), featurizers)
        imputer = cls(**parameters.from_json(stored["parameters"], ensemble.layout))
        imputer._adopt(ensemble, stored["trials"], stored["named"])
        return imputer

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _adopt(self, ensemble: Ensemble, trials: list[dict[str, Any]], named: bool) -> None:
        request = ensemble.layout.request
        self.ensemble_, self.skipped_ = ensemble, request.skipped
        self.trials_ = pd.DataFrame(trials, columns=["model", "settings", "loss", "seconds"])
        self.n_features_in_ = len(request.schema.header)
        if named:
            self.feature_names_in_ = np.array(request.schema.header, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self._choosers()  # refuses bad class weights now rather than at the first fill

    def _frame(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "ensemble_")
        return parameters.as_frame(X, self.n_features_in_)

    def _choosers(self) -> dict[int, Chooser]:
        """Built on each use, so that `min_precision` and `class_weight` can be changed without fitting again."""
        check_is_fitted(self, "ensemble_")
        parameters.check_parameters(self.get_params(deep=False))
        layout, holdout = self.ensemble_.layout, self.ensemble_.class_tallies
        counts = {j: tally.true_counts + 1 for j, tally in holdout.items()}
        preferences = parameters.read_class_weights(self.class_weight, layout, counts)
        return {
            j: Chooser(holdout[j], each, np.ones(len(each)), self.min_precision, layout.fillable(j))
            for j, each in preferences.items()
        }

    def _ask(self, X: Any, column: Hashable | None) -> tuple[Ensemble, pd.DataFrame, int]:
        """The ensemble, the coerced rows, and the position of an output. A sole output need not be named."""
        check_is_fitted(self, "ensemble_")
        request = self.ensemble_.layout.request
        if column is None and len(request.outputs) > 1:
            raise InputError(f"this imputer fills {len(request.outputs)} columns: say which one is meant.")
        name = find_column(request.outputs[0] if column is None else column, request.outputs, "filled column")
        return self.ensemble_, request.schema.coerce(self._frame(X)), request.schema.names.index(name)
