import os
import subprocess
import sys

import mlflow.pyfunc
import mlflow.sklearn
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from dagan.flows.champion import promote, roll_back, score_batch
from dagan.tasks.registry.loading import RegisteredVersion
from dagan.tasks.status import status_of
from dagan_core.scoring.errors import InputError

OWN_ESTIMATOR = """
from sklearn.ensemble import HistGradientBoostingClassifier

class Shallow(HistGradientBoostingClassifier):
    pass
"""


@pytest.fixture
def users_champion(home, registry, files, tmp_path):
    """Register, as a user would, a scikit-learn pipeline on one column, and make it champion."""

    def register(column="age", labels=lambda true: true, estimator=None, others=(), frozen=False):
        source = pd.read_csv(files["source"]).assign(unknown=0.0)
        model = make_pipeline(
            make_column_transformer((SimpleImputer(), [column, *others])), estimator or LogisticRegression()
        )
        model.fit(source.drop(columns=files.label), labels(source[files.label]))
        model = FrozenEstimator(model) if frozen else model
        mlflow.sklearn.save_model(model, tmp_path / "own", pip_requirements=[], serialization_format="cloudpickle")
        registry.client.create_registered_model(registry.name)
        registry.client.create_model_version(registry.name, str(tmp_path / "own"))
        registry.client.set_registered_model_alias(registry.name, "champion", "1")

    return register


def backwards(labels):
    return labels.map({"yes": "no", "no": "yes"})


def test_a_better_candidate_replaces_a_users_own_champion(
    retrain, files, first_run, registry, users_champion, events, eventually
):
    users_champion(labels=backwards)
    result = retrain(files.settings(registry.name))
    assert (result.version, result.outcome, registry.get_alias("champion")) == (2, "better", 2)
    assert (registry.get(2).reason, registry.get(2).replaced) == (result.reason, 1)
    assert eventually(lambda: events("model.promoted")) == [{"version": 2, "previous": 1, "reason": result.reason}]


def test_a_candidate_that_is_no_better_is_registered_but_not_promoted(retrain, files, first_run, registry):
    retrain(files.settings(registry.name))
    # The same rows under another name are another candidate, and the very same model.
    result = retrain(files.settings(registry.name, {"renamed": files["rural_clinic"]}))
    assert (result.version, result.promoted, result.outcome) == (2, False, "inconclusive")
    assert (registry.get_alias("champion"), registry.get(2).reason) == (1, result.reason)


def test_a_champion_that_cannot_be_compared_stays_until_a_person_decides(
    retrain, files, first_run, registry, users_champion
):
    users_champion(labels=lambda true: true.map({"yes": "cat", "no": "dog"}))
    result = retrain(files.settings(registry.name))
    assert (result.promoted, registry.get_alias("champion"), registry.get_alias("challenger")) == (False, 1, 2)
    assert "dagan promote" in result.reason


def test_a_users_champion_that_knows_the_source_by_heart_is_judged_by_a_clone(
    retrain, files, first_run, registry, users_champion
):
    users_champion("cholesterol", estimator=DecisionTreeClassifier(), others=["age", "bmi"])
    assert retrain(files.settings(registry.name)).outcome == "better"


def test_a_users_champion_that_cannot_be_fitted_again_waits_for_a_person(
    retrain, files, first_run, registry, users_champion
):
    users_champion(frozen=True)
    result = retrain(files.settings(registry.name))
    assert (result.outcome, registry.get_alias("champion"), registry.get_alias("challenger")) == ("held", 1, 2)
    assert "may have been trained on" in result.reason


def test_the_champions_holdout_is_handed_down_and_a_cut_source_is_held(retrain, files, first_run, registry, tmp_path):
    def rule(version):
        return RegisteredVersion.of(registry, version).provenance().rule

    retrain(files.settings(registry.name))
    pd.read_csv(files["source"]).sort_values(files.label)[:240].to_csv(tmp_path / "cut.csv", index=False)
    settings = files.settings(registry.name, source=str(tmp_path / "cut.csv"), table={"ignore": ["bmi"]})
    result = retrain(settings)
    assert (result.outcome, registry.get_alias("champion"), registry.get_alias("challenger")) == ("held", 1, 2)
    assert "cut short" in result.reason
    assert [column["name"] for column in rule(2)["columns"]] == [column["name"] for column in rule(1)["columns"]]

    promote(registry.name)
    again = retrain(settings)
    assert (again.version, again.repeated, again.trained) == (2, True, [])


def test_approval_leaves_a_challenger_for_a_person(
    home, retrain, files, first_run, registry, users_champion, events, eventually
):
    users_champion(labels=backwards)
    settings = files.settings(registry.name, require_approval=True)
    assert not retrain(settings).promoted
    assert (registry.get_alias("champion"), status_of(home, registry.name).challenger) == (1, 2)
    assert eventually(lambda: events("model.awaiting-approval"))[0]["version"] == 2

    assert promote(registry.name).champion == 2
    assert (registry.get_alias("champion"), registry.get_alias("challenger")) == (2, None)
    assert retrain(settings).promoted
    with pytest.raises(InputError, match="awaits approval"):
        promote(registry.name)


def test_a_rollback_is_not_undone_by_the_same_run(
    command, retrain, files, first_run, registry, users_champion, events, eventually
):
    users_champion(labels=backwards)
    retrain(files.settings(registry.name))
    assert "Version 1 is now the champion" in command("rollback", "--name", registry.name).stdout
    assert eventually(lambda: events("model.rolled-back")) == [{"version": 1, "withdrawn": 2}]

    again = retrain(files.settings(registry.name))
    assert (again.version, again.promoted, registry.get_alias("champion")) == (2, False, 1)
    assert "rolled it back" in again.reason
    with pytest.raises(InputError, match="no earlier champion"):
        roll_back(registry.name)
    assert promote(registry.name, version=2).champion == 2
    assert roll_back(registry.name).champion == 1


def test_a_batch_can_be_scored_by_a_users_own_champion(files, registry, users_champion, tmp_path):
    users_champion()
    scored = score_batch(files["test"], str(tmp_path / "out.csv"), registry.name)
    rows = pd.read_csv(files["test"]).assign(unknown=0.0)
    expected = mlflow.sklearn.load_model(tmp_path / "own").predict_proba(rows.drop(columns=files.label))[:, 1]
    assert scored.rows == len(rows)
    assert pd.read_csv(tmp_path / "out.csv")["proba_yes"].to_numpy() == pytest.approx(expected)


@pytest.mark.slow
def test_a_users_estimator_is_retrained_and_travels_with_its_code(
    home, retrain, files, first_run, registry, config, tmp_path, monkeypatch
):
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "own_models.py").write_text(OWN_ESTIMATOR)
    monkeypatch.syspath_prepend(tmp_path / "code")
    config('[estimator]\nfactory = "own_models.Shallow"\nparameters = {max_iter = 20}\nrequirements = ["joblib"]')
    result = retrain(files.settings(registry.name))
    assert (result.promoted, result.trained) == (True, [])
    assert result.targets["rural"].log_loss != first_run.targets["rural"].log_loss
    needs = registry.load(1, lambda folder: (folder / "requirements.txt").read_text())
    assert "scikit-learn==" in needs
    assert "joblib" in needs

    script = (
        f"import mlflow, pandas; model = mlflow.pyfunc.load_model('models:/{registry.name}@champion');"
        f"print(len(model.predict(pandas.read_csv({files['test']!r}))))"
    )
    environment = os.environ | {"MLFLOW_TRACKING_URI": registry.client.tracking_uri}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=tmp_path).split()[-1] == b"400"
