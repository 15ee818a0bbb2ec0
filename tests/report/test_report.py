"""The page, its tables and the terminal's summary."""

import csv
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from rich.console import Console

from vcb_coffea.report import page
from vcb_coffea.results import records
from vcb_coffea.results.results import Results
from vcb_coffea.results.table import Table

RELEASE = Path(__file__).parents[1] / "data" / "release_0_1_0"
NAME = "<b>../a$\\frac$ [/red]"
CAVEAT = "<script>small</script> samples"
OBSERVED = records.Measurement(
    fit="mine", kind="measurement", luminosity=140, vcb=0.0377, vcb_low=0.03, vcb_high=0.045
)


class Page(HTMLParser):
    def __init__(self, out):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.html = (out / "report.html").read_text(encoding="utf-8")
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def rows(out, name):
    text = (out / "tables" / f"{name}.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


@pytest.fixture
def undrawn(tmp_path, monkeypatch):
    """Writes a page without its figures, which are most of its cost."""
    monkeypatch.setattr(page, "plots", lambda results: {})

    def write(results):
        page.write_report(results, tmp_path)
        return Page(tmp_path)

    return write


@pytest.fixture(scope="module")
def out(make, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    page.write_report(make(caveats=[CAVEAT], provenance={"files": ["abc123"]}), folder)
    return folder


def test_a_users_one_fit_and_channel_give_a_whole_page(out):
    stacks = {"control_wide_msd", "prefit_wide", "postfit_wide", "prefit_wide_count"}
    assert {path.stem for path in out.glob("figures/*.pdf")} == {
        *page.standard_plots(),
        *stacks,
    } - {"limits"}
    written = Page(out)
    assert len(written.sources) == len(list(out.glob("figures/*.pdf")))
    assert all(source.startswith("data:image/svg") for source in written.sources)
    assert written.html.count("<table>") == len(list(out.glob("tables/*.csv")))
    assert "abc123" in written.text
    assert not re.search(r"\b(nan|inf|None|Trial|Blind|staterror)\b", written.text)


def test_the_measurement_leads_and_the_count_follows(out, make):
    text = Page(out).text
    as_in_paper = make().precision["mine"]["140"].as_in_paper
    assert re.findall(r"([\d.]+)% at 140/fb", text) == ["12.0", f"{100 * as_in_paper:.1f}"]
    for shown in text, str(make()):
        assert shown.index("0.120") < shown.index("0.200")


def test_the_headline_has_the_datas_share_and_the_closure_terms_range(make, undrawn):
    more = {"from_data": 0.0777, "by_closure_form": {"log": 0.12, "sqrt": 0.111, "linear": 0.166}}
    precision = make().measurement["mine"]["140"].model_copy(update=more)
    results = make(measurement={"mine": {"140": precision}})
    assert re.search(r"7\.8% at 140/fb.*11\.1 to 16\.6%", undrawn(results).text, re.DOTALL)
    assert re.search(r"0\.0777.* 0\.111 to 0\.166", str(results), re.DOTALL)


def test_caveats_are_in_captions_and_in_the_pdf(out):
    captions = re.findall("<figcaption>(.*?)</figcaption>", Page(out).html, re.DOTALL)
    assert {"small&lt;/script&gt; samples" in caption for caption in captions} == {True}
    assert f"/Subject ({CAVEAT})".encode() in (out / "figures" / "toys.pdf").read_bytes()


def test_tables_hold_the_bins_tiers_and_excluded_bias(out):
    (measured,), (tier,) = rows(out, "measurement_yields"), rows(out, "closure")
    assert (measured["fit"], measured["msd"], measured["ttbar"]) == ("mine", "50 to 80", "74.25")
    assert (tier["tier"], tier["lowest S/B"]) == ("1", "0.25")
    assert rows(out, "tagging")[0]["excluded bias (%)"] == "12.5"
    assert rows(out, "measurement")[0]["as_in_paper"] == "0.09"


def test_a_yield_that_differs_is_explained_with_the_fits_own(out, make):
    own = "486"
    cutflow = page.tables(make())["cutflow_wide"]
    assert cutflow.rows == [["classifier", 533, 533, 16]]
    assert own in cutflow.notes[0]
    assert own in re.search('id="scores".*?(<figcaption>.*?)</figure>', Page(out).html, re.S)[1]
    pinned = page.tables(make(quoted_on={"wide": "all"}))["count_yields"]
    assert pinned.notes != page.tables(make())["count_yields"].notes


def test_the_ranking_names_what_it_lacks(out):
    assert "stubborn" in re.search('id="ranking".*?</figure>', Page(out).html, re.DOTALL)[0]


def test_users_text_stays_text(make, region, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "standard_plots", dict)
    results = make(
        caveats=[CAVEAT],
        labels={"ttbar": NAME},
        measurement={NAME: make().measurement["mine"]},
        cutflow=[one.model_copy(update={"channel": NAME}) for one in make().cutflow],
        distributions=[region(NAME, "control", axis=NAME), region(NAME, "prefit", channel=NAME)],
    )
    page.write_report(results, tmp_path)
    written = Page(tmp_path)
    assert not written.tags & {"b", "script"}
    assert f"of the {NAME} measurement" in written.text
    assert len(list(tmp_path.glob("figures/*.pdf"))) == 2
    assert len(list(tmp_path.glob("tables/cutflow_*.csv"))) == 2
    assert NAME in str(results)
    assert "<script>" not in results._repr_html_()
    assert Table("t", "", ["=1+1"], [[-1.5]]).to_csv() == "'=1+1\n-1.5\n"


@pytest.mark.parametrize("blind", [False, True])
def test_blind_results_give_no_vcb_from_data(make, undrawn, tmp_path, blind):
    fit = records.Measurement(fit="mine", kind="measurement", luminosity=140, goodness_of_fit=0.432)
    results = make(blind=blind, observed=[OBSERVED], background_only=[fit] * blind)
    for shown in undrawn(results).text, str(results):
        assert ("0.0377" not in shown, "Blind" in shown, "0.432" in shown) == (blind,) * 3
    assert (tmp_path / "tables" / "observed.csv").exists() != blind


def test_every_table_of_a_trial_says_so(make, undrawn, tmp_path):
    results = make(is_trial=True, observed=[OBSERVED])
    captions = re.findall("<caption>(.{6})", undrawn(results).html)
    names = [path.stem for path in tmp_path.glob("tables/*.csv")]
    assert captions == ["Trial:"] * len(names)
    assert {row["trial"] for name in names for row in rows(tmp_path, name)} == {"yes"}
    assert len(re.findall(r"Trial: (Expected|\|Vcb\|)", str(results))) == 3


def test_a_small_sample_gets_its_cause_once(make, undrawn, tmp_path):
    def thin(fit, events):
        reason = f"the background in {fit}_x has {events} effective simulated events; 10 are needed"
        return records.Precision(status="too_thin", reason=reason)

    table = {fit: {str(at): thin(fit, at / 1000) for at in (140, 450, 3000)} for fit in "abc"}
    absent = {"d": {"140": records.Precision(status="absent", reason="no d channel")}}
    bare = make().model_dump(include={"luminosities", "vcb_sm", "injected"})
    results = Results(measurement=table, precision=table | absent, shape_precision=table, **bare)
    assert [name for name, plot in page.standard_plots().items() if plot(results)] == []
    for shown in undrawn(results).text, str(results):
        text = " ".join(shown.split())
        assert text.lower().count("too thin") == text.count("10 are needed") == 1
        assert "c_x has 3.0 effective" in text
        assert "no d channel" in text
    assert [row["total"] for row in rows(tmp_path, "measurement")] == ["too thin"] * 9


def test_the_summary_fits_a_narrow_terminal(make):
    console = Console(width=80)
    small = make().measurement["mine"]["140"].model_copy(update={"total": 0.0123, "stat": 0.0123})
    with console.capture() as capture:
        console.print(make(measurement={"combined": {"3000": small}}))
    assert re.search("flavour_tag .* other_syst as_in_paper", capture.get())


@pytest.mark.parametrize(
    ("name", "said", "figure"),
    [
        ("results", "No precision can be quoted", "shape_bins"),
        ("paper_results", "5.1% at 3000/fb", "ranking"),
    ],
)
def test_results_of_format_1_print_and_draw(tmp_path, name, said, figure):
    results = Results.load(RELEASE / f"{name}.json")
    page.write_report(results, tmp_path)
    assert said in Page(tmp_path).text
    assert (tmp_path / "figures" / f"{figure}.pdf").exists()
    assert results.caveats[0] in str(results)
