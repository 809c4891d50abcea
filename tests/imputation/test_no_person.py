"""A saved imputer holds nobody's cells. All the tables are simulated."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from dagan_core import Imputer, inject
from dagan_core.imputation.members.mixture import Components, _without_people
from dagan_core.imputation.people import People
from dagan_core.tables import TableSettings

NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")
# Twelve rows of one patient, and one row each of two others.
PLANTED = {"weight": [173.4817] * 12 + [21.7391, 88.2713], "income": [918_273.645] * 12 + [-4_321.987, 51_234.567]}


@pytest.fixture(scope="module")
def saved(products, tmp_path_factory):
    random, table = np.random.default_rng(0), products(240)
    table["patient_id"] = [f"zq{row // 2:04}" for row in range(240)]
    table["weight"] = random.normal(80, 9, 240).round(4)
    table["income"] = (600 * table["weight"] + random.normal(0, 900, 240)).round(3)
    table = inject(table, "mcar", 0.1, ["weight", "income", "color"])
    table.loc[:11, ["patient_id", "color"]] = "zq9999", "vermilionish"
    table.loc[:11, "title"] += " xylophonist"
    table.loc[12, "title"] += " quixotry"
    for name, numbers in PLANTED.items():
        table.loc[:13, name] = numbers
    featurizers = {"title": ["words", "characters", "lstm"]}
    imputer = Imputer(models=["mixture", "trees"], featurizers=featurizers, effort="fast").fit(table)
    folder = tmp_path_factory.mktemp("imputer")
    imputer.save(folder)
    return table, imputer, folder


def stored(folder):
    """All the text, and each array, decompressed."""
    texts, arrays = [], []
    for file in folder.rglob("*.*"):
        if file.suffix == ".npz":
            with np.load(file) as archive:
                arrays += archive.values()
        else:
            texts.append(file.read_text())
    return "\n".join(texts), arrays


def test_no_word_name_or_category_of_few_people_is_stored(saved):
    text, arrays = stored(saved[2])
    assert "crimson" in text
    assert re.findall("xyl|quix|vermil|zq[0-9]", text) == []
    assert {array.dtype.kind for array in arrays} <= set("fiub")


@pytest.mark.parametrize("name", PLANTED)
def test_no_persons_number_is_stored_as_it_is_or_standardised(saved, name):
    table, imputer, folder = saved
    text, arrays = stored(folder)
    numbers = np.concatenate([np.array(NUMBER.findall(text), float), *(array.ravel() for array in arrays)])
    layout = imputer.ensemble_.layout
    scale = layout.scales[layout.request.schema.names.index(name)]
    secrets = np.unique([*PLANTED[name], table[name].min(), table[name].max()])
    within = secrets[(secrets > scale.fences[0]) & (secrets < scale.fences[1])]
    for secret in [*secrets, *scale.standardise(within)]:
        assert not np.isclose(numbers, secret, rtol=2e-7, atol=0).any(), secret


def test_no_array_has_an_entry_for_each_row_or_cell(saved):
    table, _, folder = saved
    counts = {len(table), *table.count()}
    assert not any(counts.intersection(array.shape) for array in stored(folder)[1])


def test_every_method_answers_alike_after_loading(saved):
    table, imputer, folder = saved
    rows, loaded = table[20:60], Imputer.load(folder)
    for ask in (
        lambda each: each.set_params(min_precision=0.8, class_weight="balanced").fill(rows).table,
        lambda each: each.quality_,
        lambda each: each.predict_interval(rows, "income"),
        lambda each: each.check_label_shift(rows, "color").classes,
        lambda each: each.sample(rows, 2)[1],
    ):
        pd.testing.assert_frame_equal(ask(loaded), ask(imputer))


def test_a_component_on_one_person_is_replaced():
    points = np.vstack([np.random.default_rng(0).normal(size=(50, 2)), np.full((8, 2), 30.123)])
    mixture = Components(np.array([0.9, 0.1]), np.array([[0, 0], [30.123, 30.123]]), np.tile(np.eye(2), (2, 1, 1)))
    one, eight = People(np.arange(58).clip(max=50), True, 5), People(np.arange(58), False, 5)
    assert _without_people(mixture, points, one, 12).means.max() == 0
    assert _without_people(mixture, points, eight, 12).means.max() == pytest.approx(30.123, abs=0.01)


def test_a_number_that_one_person_has_is_rounded(tmp_path):
    table = pd.DataFrame({"x": np.linspace(0, 1, 60), "lone": [4_817.293, *[None] * 59]})
    imputer = Imputer(["lone"]).fit(table)
    imputer.save(tmp_path)
    assert "4817" not in stored(tmp_path)[0]
    assert imputer.transform(table)["lone"][1] == 4_810


def test_saving_over_an_earlier_imputer_leaves_none_of_its_files(saved, tmp_path):
    (tmp_path / "member-99").mkdir()
    for name in ("ensemble.json", "held-0.npz", "member-99/stack.json", "mine.txt"):
        (tmp_path / name).write_text(json.dumps({}))
    saved[1].save(tmp_path)
    assert [(tmp_path / name).exists() for name in ("held-0.npz", "member-99", "mine.txt")] == [False, False, True]


@pytest.mark.parametrize(
    ("key", "options"), [("patient_nbr", {}), ("who", {"table_settings": TableSettings(group="who")})]
)
def test_a_persons_rows_share_a_fold(key, options):
    """Each person has a height of their own and a class that nothing predicts."""
    random = np.random.default_rng(0)
    persons = pd.DataFrame(
        {key: np.arange(60) + 1000, "height": random.normal(size=60), "sort": random.choice(["a", "b"], 60)}
    )
    table = persons.loc[persons.index.repeat(12)].assign(noise=random.normal(size=720))
    imputer = Imputer(["sort"], inputs=["height", "noise"], **options).fit(table)
    assert imputer.quality_.loc["sort", "error"] > 0.3
