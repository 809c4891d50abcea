import json

import numpy as np
import pandas as pd
import pytest

from dagan_core import AdaptiveClassifier, inject
from dagan_core.data.datasets import Source
from dagan_core.scoring.encoding import Encoding
from dagan_core.scoring.ngrams import split_words
from dagan_core.tables.inference import infer_schema


def prepare(table):
    return Source.prepare(table, infer_schema(table, "color"))


@pytest.fixture(scope="module")
def source(products):
    days = pd.date_range("2020-01-01", periods=300, freq="2D")
    return prepare(inject(products(300).assign(day=days), "mcar", 0.2, ["title", "day"]))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Matte-Black, 12 in.", ["matte", "black", "12", "in"]),
        ("Größe 赤い", ["grösse", "赤", "い"]),
        ("नीला रंग", ["नीला", "रंग"]),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert split_words(text) == words


def test_scores_tell_the_label_and_go_missing_together(source):
    scores, told = source.values[:, source.encoding.places["title"]], source.rows["title"].notna().to_numpy()
    assert (np.isnan(scores) == ~told[:, None]).all()
    assert (scores[told].argmax(1) == source.labels[told]).mean() > 0.7
    assert source.encoding.calendar == {"day": ["weekday", "season"]}
    missing = source.encoding.tie_gaps(np.random.default_rng(0).random(source.values.shape) < 0.5)
    assert all(np.ptp(missing[:, place] * 1, axis=1).max() == 0 for place in source.encoding.places.values())


def test_no_row_is_scored_by_a_model_that_saw_its_label(products):
    source = prepare(products(400, shares=(1 / 3,) * 3, telling=0))
    assert (source.values[:, :3].argmax(1) == source.labels)[source.parts.training].mean() < 0.45


def test_decoding_gives_rows_that_encode_alike_after_storage(source):
    stored = Encoding.from_dict(json.loads(json.dumps(source.encoding.to_dict())))
    np.testing.assert_array_equal(stored.encode(source.decode(source.values)), source.values)
    assert stored.decode_with_scores(source.values).columns.tolist()[-3:] == [f"title score {n}" for n in (1, 2, 3)]


def test_the_classifier_learns_from_text_that_a_target_often_lacks(products):
    train, test = products(300), products(300, seed=2)
    target = inject(products(200, seed=1).drop(columns="color"), "mcar", 0.5, ["title"])
    model = AdaptiveClassifier(effort="fast").fit(train.drop(columns="color"), train["color"], targets={"shop": target})
    assert model.score(test.drop(columns="color"), test["color"]) > 0.75
    blind = model.predict_proba(test.drop(columns="color").assign(title=None))
    np.testing.assert_allclose(blind.mean(0), [0.3, 0.2, 0.5], atol=0.12)
