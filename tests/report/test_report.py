import io
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from PIL import Image

from dagan.expectations import Finding, Verdict
from dagan.tasks.report.content import BatchReport, RunReport
from dagan.tasks.report.page import render_report
from dagan.tasks.report.picture import plot_gaps
from dagan.tasks.report.summary import render_summary
from dagan.tasks.runtime.markdown import escape_markdown
from dagan_core.evaluation.results import Decision

HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    r"$\frac{$ {{ 7*7 }}",
    "a | b *c* _d_ `e` ~~f~~ &amp;",
    "![x](y) [z](w) \\",
    "# 年齢 🙂",
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def markdown(text):
    return Page(MarkdownIt().enable(["table", "strikethrough"]).render(text))


def batches(name="clinic"):
    failure = Finding(
        message=f'{name} holds text (row 14: "forty").', summary=f"{name} holds text.", examples=["row 15: fifty"]
    )
    warning = Finding(message="An extra column is ignored.", examples=[name + " example"])
    return [
        BatchReport(target=name, file=f"{name}/bad.csv", verdict=Verdict.of(900, [failure], [])),
        BatchReport(target=name, file="cut.csv", verdict=Verdict(accepted=False, rows=0, cause="It is cut off.")),
        BatchReport(target=name, file="odd.csv", verdict=Verdict.of(500, [], [warning])),
    ]


@pytest.fixture(scope="module")
def report(make_report):
    return make_report(batches=batches(), ignored={"patient_id": "a row identifier"}, unlabelled_rows=12)


@pytest.fixture(scope="module")
def hostile(make_report):
    name = HOSTILE[0]
    fields = {"name": name, "label": name, "ignored": {name: name}, "details": {name: name}, "batches": batches(name)}
    return make_report(columns=["first", *HOSTILE], targets=HOSTILE, **fields)


def test_the_page_answers_its_questions_in_order(report):
    text = Page(render_report(report).partition("</header>")[2]).text
    judged = report.evaluation.targets["clinic"].judged
    expected = [
        "Version 2 is the new champion",
        report.decision.reason,
        "What shifted",
        "target: follows age",
        "What each target gained",
        f"{judged.candidate.auc.value:.3f}",
        f"+{judged.over_champion.value:.1%}",
        "two-sample AUC 0.90",
        "What was rejected",
        "clinic/bad.csv",
        'row 14: "forty"',
        "It is cut off.",
        "An extra column is ignored.",
        "12 rows had no label",
        "patient_id",
        "critic loss",
    ]
    assert re.search(".*?".join(map(re.escape, expected)), text, re.DOTALL), [e for e in expected if e not in text]
    assert not re.search(r"\b(nan|None)\b", text)


@pytest.mark.parametrize(
    ("promoted", "outcome", "words"),
    [
        (True, "first", "is the new champion"),
        (False, "better", "awaits approval"),
        (False, "worse", "was not promoted"),
    ],
)
def test_the_headline_follows_the_decision(make_report, promoted, outcome, words):
    decision = Decision(promoted=promoted, outcome=outcome, reason="Because.")
    report = make_report(rows=4, champion=outcome != "first").model_copy(update={"decision": decision})
    assert f"Version 2 {words}" in render_report(report)
    assert f"Version 2 {words}" in render_summary(report)


def test_hostile_names_stay_text_and_the_page_fetches_nothing(hostile):
    page = Page(render_report(hostile))
    assert all(name in page.text for name in HOSTILE)
    assert not {"script", "img", "iframe"} & set(page.tags)
    assert not [name for name, _ in page.attributes if name.startswith("on") or name == "src"]
    assert all(value.startswith(("#", "data:")) for name, value in page.attributes if name == "href")
    assert "url(" not in page.text and "@import" not in page.text


def test_hostile_names_stay_text_in_the_summary(hostile):
    page = markdown(render_summary(hostile))
    assert all(name in page.text for name in HOSTILE)
    assert set(page.tags) == {"h2", "h3", "p", "table", "thead", "tbody", "tr", "th", "td", "ul", "li"}
    assert page.tags.count("td") == 6 * len(HOSTILE)


@pytest.mark.parametrize("text", [*HOSTILE, "- item", "1. item", "2) item", "> quote", "---", "two\n\n    lines"])
def test_escaped_markdown_reads_as_it_was_written(text):
    page = markdown(escape_markdown(text))
    assert (page.tags, page.text.split()) == (["p"], text.split())


@pytest.mark.filterwarnings("error")
def test_the_plot_draws_any_name_and_colours_the_gaps(hostile):
    picture = Image.open(io.BytesIO(plot_gaps(HOSTILE[2], hostile.targets[HOSTILE[2]]))).convert("RGB")
    areas = {colour: area for area, colour in picture.getcolors(2**24)}
    source, target, augmented = (areas.get(colour, 0) for colour in [(100, 116, 139), (217, 98, 43), (37, 99, 235)])
    assert 10 * source < target == pytest.approx(augmented, rel=0.1)


def test_the_variant_for_remote_servers_holds_no_cell(report):
    private = report.without_examples()
    for shown in (render_report(private), render_summary(private), private.model_dump_json()):
        assert "clinic holds text" in shown
        assert not any(cell in shown for cell in ("forty", "fifty", "clinic example"))


def test_a_report_survives_json(report):
    curves = {"targets": {"clinic": {"curves": {"lost"}}}}
    stored = RunReport.model_validate_json(report.model_dump_json(exclude=curves))
    assert render_report(stored) == render_report(report)


def test_thirty_targets_of_500_columns_make_a_page_of_bounded_size(make_report):
    report = make_report(columns=[f"column {at}" for at in range(500)], rows=150)
    names = [f"site {at}" for at in range(30)]
    evaluation = report.evaluation.model_copy(
        update={"targets": dict.fromkeys(names, report.evaluation.targets["clinic"])}
    )
    html = render_report(
        report.model_copy(update={"evaluation": evaluation, "targets": dict.fromkeys(names, report.targets["clinic"])})
    )
    assert len(html) < 2_500_000
    assert html.count(" open>") == 1
    assert all(f"<b>{name}</b>" in html for name in names)
