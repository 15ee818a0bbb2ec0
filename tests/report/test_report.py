import csv
import json
import re
from html.parser import HTMLParser

import pytest
import synthetic_histograms as synthetic

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.report.page import PLOTS
from vcb_coffea.report.table import Table
from vcb_coffea.statistics.study import run_study

NAME = synthetic.HOSTILE_NAME
CAVEAT = "<script>small</script> samples $\\frac$ [/red]"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    settings = FitSettings(luminosities=[140], toys={"count": 20})
    provenance = {"models": {"sophon": {"name": NAME, "sha256": "abc123"}}, "files": [NAME]}
    return run_study(synthetic.analysis(), settings, out, provenance, [CAVEAT]), out


def test_page_is_whole_and_self_contained(written):
    results, out = written
    page = Page(out / "report.html")
    assert len(page.sources) == len(PLOTS)
    assert all(source.startswith("data:image/svg") for source in page.sources)
    assert {path.stem for path in (out / "figures").glob("*.pdf")} == set(PLOTS)
    assert f"{100 * results.precision['combined']['140'].total:.1f}% at 140/fb" in page.text
    assert "abc123" in page.text
    assert not re.search(r"\b(nan|inf|None)\b", page.text)
    assert (out / "report.html").read_text().count("<table>") == len(list(out.glob("tables/*.csv")))


def test_users_text_stays_text(written):
    results, out = written
    page = Page(out / "report.html")
    assert not page.tags & {"b", "script"}
    assert NAME in page.text
    assert page.text.index(CAVEAT) < page.text.index("counting fits")
    assert NAME in next(
        csv.reader((out / "tables" / "cutflow_boosted.csv").read_text().splitlines())
    )
    assert CAVEAT in str(results)
    assert "<script>" not in results._repr_html_()
    assert json.loads((out / "results.json").read_text())["models"] == {"sophon": NAME}


def test_a_figure_on_its_own_carries_the_caveats_and_models(written):
    figure = PLOTS["toys"](written[0])
    assert CAVEAT in figure.get_supxlabel()
    assert NAME in figure.get_supxlabel()


def test_csv_has_the_numbers_in_full(written):
    results, out = written
    first = next(csv.DictReader((out / "tables" / "precision.csv").read_text().splitlines()))
    assert float(first["total"]) == results.precision["boosted"]["140"].total
    assert Table("t", "", ["=1+1"], [[-1.5]]).to_csv() == "'=1+1\n-1.5\n"


@pytest.mark.parametrize("events", [0, 3])
def test_a_report_without_results_says_why(tmp_path, events):
    histograms = synthetic.analysis(events) if events else AnalysisHistograms({})
    run_study(histograms, FitSettings(), tmp_path, {}, [])
    text = Page(tmp_path / "report.html").text
    assert "No precision can be quoted" in text
    assert ("effective simulated events" if events else "no boosted channel") in text
