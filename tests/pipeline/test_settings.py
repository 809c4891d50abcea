import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from dagan.tasks.config.estimator import EstimatorSettings
from dagan.tasks.config.file import Config
from dagan.tasks.config.settings import RunSettings
from dagan.tasks.config.workspace import Workspace
from dagan_core.scoring.errors import InputError

DOCS = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
CONFIG = """
source = "tables/train.csv"
label = "outcome"
[targets]
clinic = "s3://bucket/clinic/"
[training]
effort = "fast"
seed = 7
"""


def test_options_override_the_config_file_setting_by_setting(config):
    config(CONFIG)
    settings = Workspace.open().settings({"training": {"effort": "default"}})
    assert (settings.training.effort, settings.training.seed, settings.label) == ("default", 7, "outcome")


def test_paths_in_the_config_file_start_at_its_folder(config, tmp_path):
    config(CONFIG)
    settings = Workspace.open().settings({})
    assert settings.source == str(tmp_path / "tables" / "train.csv")
    assert settings.targets[0].path == "s3://bucket/clinic"


def test_a_form_with_no_source_is_laid_over_the_config_file(config):
    config(CONFIG)
    form = RunSettings.model_validate(RunSettings(training={"seed": 3}).model_dump())
    assert Workspace.open().resolve(form).training.model_dump(include={"effort", "seed"}) == {
        "effort": "fast",
        "seed": 3,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lable = 'x'", "`lable`: there is no such setting"),
        ("[training]\neffort = 'huge'", "`training.effort`: Input should be 'fast'"),
        ("name = 'a/b'", 'Use "a_b"'),
        ("source = ", "not valid TOML"),
    ],
)
def test_a_bad_config_file_is_refused_by_name(config, text, message):
    config(text)
    with pytest.raises(InputError, match=f"dagan.toml: .*{re.escape(message)}"):
        Workspace.open()


@pytest.mark.parametrize("section", ["estimator", "operations"])
def test_flow_parameters_cannot_name_code_or_share_rows(section):
    with pytest.raises(ValueError, match="Extra inputs"):
        RunSettings.model_validate({section: {}})


def test_any_label_gives_a_model_name():
    assert RunSettings(label="../dose: mg/kg @1").model == "__dose_ mg_kg _1"


@pytest.mark.parametrize(
    ("factory", "parameters", "message"),
    [
        ("nowhere.Model", {}, "cannot be imported"),
        ("sklearn.svm.LinearSVC", {}, "predict_proba"),
        ("sklearn.naive_bayes.GaussianNB", {"depth": 3}, "does not take these parameters"),
    ],
)
def test_an_unusable_estimator_is_refused(factory, parameters, message):
    with pytest.raises(InputError, match=message):
        EstimatorSettings(factory=factory, parameters=parameters).build()


def test_the_manual_names_every_setting_and_its_example_loads(config):
    def names(model):
        for name, field in model.model_fields.items():
            yield name
            if isinstance(field.default, BaseModel):
                yield from names(type(field.default))

    assert [
        name for name in (*names(Config), *EstimatorSettings.model_fields) if not re.search(f"`\\[?{name}]?`", DOCS)
    ] == []
    for example in re.findall("```toml\n(.*?)```", DOCS, re.DOTALL):
        config(example)
        assert Workspace.open().config != Config()
