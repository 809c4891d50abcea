import json
import re

import pytest

from benchmarks import __main__ as command
from benchmarks import adaptation, cases, quick
from benchmarks.records import RESULTS, Key, Records
from benchmarks.report import page
from benchmarks.report.view import View
from benchmarks.suites import SUITES, code_of, plan
from dagan.tasks.cache.code_version import code_versions

SCORES = {"log_loss": 0.5, "auc": 0.8, "f1": 0.6, "seconds": 2, "megabytes": 9}
TARGET = SCORES | {"estimated_auc": 0.83, "interval": [0.81, 0.9], "trusted": True, "two_sample_auc": 0.6}


def record_of(key):
    """Every peer has a log-loss of 0.6, the product 0.5, and an oracle 0.4."""
    loss = {"log_loss": 0.4 if key.method in ("oracle", "pooled") else 0.5 if key.method == "dagan" else 0.6}
    return SCORES | loss | {"targets": {"target": TARGET | loss}, "unadapted": {"log_loss": 1}, "code": code_of(key)}


@pytest.fixture
def due(capsys):
    def listed(*options):
        command.main(["--list", *map(str, options)])
        return capsys.readouterr().out.splitlines()[:-1]

    return listed


def test_the_plan_finishes_one_seed_before_the_next_and_names_only_known_methods():
    keys = plan(list(SUITES), [0, 1])
    assert [key.seed for key in keys] == sorted(key.seed for key in keys)
    adapting = {key.method for key in keys if adaptation.__name__ in SUITES[key.suite].code}
    assert adapting == {*adaptation.METHODS, *adaptation.ORACLES}


def test_every_published_record_is_in_the_plan():
    assert set(Records(RESULTS).values) - set(plan(list(SUITES))) == set()


def test_only_lacking_and_on_request_stale_measurements_are_due(tmp_path, due):
    stored = Records(tmp_path)
    for method, seed, current in [("unadapted", 0, True), ("dagan", 0, False), ("dagan", 1, True)]:
        key = Key("no-shift", "eye-mcar-30", method, seed)
        stored.add(key, {"code": code_of(key) if current else "earlier"})
    options = ["no-shift", "--cases", "eye-*", "--seeds", 0, 1, "--results", tmp_path]
    assert due(*options) == ["no-shift eye-mcar-30 unadapted seed 1"]
    assert due(*options, "--stale") == ["no-shift eye-mcar-30 dagan seed 0", "no-shift eye-mcar-30 unadapted seed 1"]


def test_a_digest_covers_the_engine_for_the_product_and_not_for_a_peer():
    engine = {"dagan_core.stages", "dagan_core.scoring.model", "dagan_core.tables.inference", "torch"}
    shared = {"benchmarks.cases", "benchmarks.scores", "dagan_core.synthetic.injection", "lightgbm"}
    assert set(code_versions(*SUITES["sites"].code)) >= engine | shared
    assert set(code_versions(*SUITES["sites"].peer_code["bagged"])) & (engine | shared) == shared
    assert set(code_versions(*SUITES["cli"].code)) >= {"dagan_core.profile.shift", "dagan.tasks.cache.store", "prefect"}


def test_set_aside_cases_run_only_when_named(tmp_path, due):
    aside = {*cases.SET_ASIDE_VARIETY, *cases.SET_ASIDE_SITES}

    def cases_of(*options):
        return {line.split()[1] for line in due("--again", "--results", tmp_path, *options)}

    assert aside.isdisjoint(cases_of() | cases_of("--quick"))
    assert cases_of("confirm-variety", "confirm-sites") == aside


def test_every_table_with_classes_is_in_one_group(data_folder):
    tables = json.loads((data_folder / "variety" / "tables.json").read_text())
    grouped = [case.removesuffix("-mar-50") for case in cases.VARIETY + cases.SET_ASIDE_VARIETY if "-mar-" in case]
    assert sorted(grouped) == sorted(name for name in tables if tables[name]["task"] == "classification")


def test_the_quick_mode_repeats_only_the_engine_and_never_shows_an_earlier_one(tmp_path, due):
    stored, keys = quick.records(tmp_path), [key for key in quick.keys([0]) if key.case == "icu"]
    for key in keys:
        stored.add(key, record_of(key))
    assert "| real sites | site gap 0.500¹ | -16.7%¹ | -50.0%¹ | 0.030¹ | 0 of 1 | 2 |" in quick.report(stored, keys)

    engine = Key("sites", "icu", "dagan", 0)
    stored.add(engine, record_of(engine) | {"code": "earlier"})
    assert due("--quick", "--cases", "icu", "--results", tmp_path) == [str(engine)]
    assert "| real sites | 0 of 1 cases measured |" in quick.report(stored, keys)


def test_the_quick_mode_takes_the_slow_peers_from_the_published_records(tmp_path):
    stored, keys = quick.records(tmp_path), [key for key in quick.keys([0]) if key.case == "adult-mnar-50"]
    for key in keys:
        stored.add(key, record_of(key))
    best = Records(RESULTS).values[Key("shift", "adult-mnar-50", "miceforest", 0)]["log_loss"]
    assert f"| adult-mnar-50 | 0.500¹ | {0.5 / best - 1:+.1%}¹ |" in quick.report(stored, keys)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--quick", "--results", str(RESULTS)], "apart from the published ones"),
        (["--quick", "shift"], "takes no suites"),
        (["--quick", "--cases", "readmission"], "no measurement matches"),
        (["shfit"], "there is no suite 'shfit'"),
    ],
)
def test_a_mistaken_command_is_refused(options, words, capsys):
    with pytest.raises(SystemExit):
        command.main([*options, "--list"])
    assert words in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "suites"), [("development", ["variety", "sites"]), ("set aside", ["confirm-variety", "confirm-sites"])]
)
def test_a_plan_that_has_run_fills_its_table(name, suites):
    written = page.TABLES[name](View({key: record_of(key) for key in plan(suites, [0])}))
    assert "| variety | gap ratio 0.500¹ |" in written
    assert "| real sites | site gap 0.500¹ |" in written
    assert "measured" not in written


def test_the_pages_show_what_the_records_hold_and_keep_their_prose(tmp_path, data_folder):
    def read(folder):
        """Without the notes on where a table was measured, which differ from one installation to the next."""
        text = "".join((folder / name).read_text(encoding="utf-8") for name in page.PAGES)
        return re.sub(r"(Measured on|\d+ of \d+ measurements were|Machine:) .*", "", text).split()

    for name in page.PAGES:
        text = (page.DOCS / name).read_text(encoding="utf-8")
        (tmp_path / name).write_text(re.sub(r"(<!-- .+? -->\n)(?s:.*?)(<!-- end -->)", r"\1\2", text), encoding="utf-8")
    page.rewrite(tmp_path, Records(RESULTS))
    assert read(tmp_path) == read(page.DOCS)
    assert (tmp_path / "benchmarks.png").stat().st_size > 0
