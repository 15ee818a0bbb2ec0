from pathlib import Path

import pytest

from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.reference import reference_page
from vcb_coffea.errors import ConfigError
from vcb_coffea.pipeline.inputs.files import dataset_files
from vcb_coffea.sources import patterns

CLEAN = """\
samples:
  ttbar:
    files: data/tt*.root
    cross_section: 1000
  ttbar_cb:
    role: signal
    replaces: ttbar
    files: [data/cb.root]
    cross_section: 0.5
models:
  sophon: compact
boosted:
  classifier: {epochs: 100}
"""
PINNED = "thresholds: {b1: 0.9, b2: 0.5, c1: 0.5, c2: 0.2}"


@pytest.fixture
def folder(tmp_path):
    place = tmp_path / "análisis [v2] de Zoë"
    (place / "data").mkdir(parents=True)
    for name in ("tt1", "tt2", "cb"):
        (place / "data" / f"{name}.root").touch()
    return place


def load(folder, text):
    (folder / "analysis.yml").write_bytes(text if isinstance(text, bytes) else text.encode())
    analysis = Analysis.load(folder / "analysis.yml")
    return analysis, dataset_files(analysis)


def test_paths_are_relative_to_the_file_and_defaults_are_the_papers(folder):
    analysis, found = load(folder, CLEAN)
    assert found == {
        "ttbar": [str(folder / "data/tt1.root"), str(folder / "data/tt2.root")],
        "ttbar_cb": [str(folder / "data/cb.root")],
    }
    assert (analysis.selection.muon.min_pt, analysis.selection.electron.min_pt) == (24, 32)
    assert analysis.fit.luminosities == (140, 450, 3000)
    assert analysis.models.sophon_ak4 == "published"


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("1000", "1e3").replace("100}", "1E2}").replace("0.5", "5e-1"),
        CLEAN.replace("1000", '"1000"').replace("\n", "  \n"),
        CLEAN.replace("role: signal", "Role: Signal").replace("compact", "COMPACT"),
        CLEAN.replace("data/", "data\\"),
        CLEAN.replace("data/", "./data/../data/"),
        CLEAN + "selection:\nsystematics:\nprocessors:\n",
    ],
)
def test_files_as_people_type_them(folder, typed):
    assert load(folder, typed) == load(folder, CLEAN)


def test_one_luminosity_needs_no_brackets(folder):
    assert load(folder, CLEAN + "fit: {luminosities: 140}")[0].fit.luminosities == (140,)


def test_the_resolved_copy_means_the_same_from_anywhere(folder, tmp_path):
    analysis, found = load(folder, CLEAN)
    assert load(tmp_path, analysis.to_yaml()) == (analysis, found)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cross_section: 1000", "cross_sektion: 1", "samples.ttbar: unknown key.*'cross_section'"),
        ("1000", "1,000", "samples.ttbar.cross_section: .*'1,000'"),
        ("1000", ".nan", "samples.ttbar.cross_section"),
        ("1000", "true", "samples.ttbar.*cross_section"),
        ("1000", "-3", "samples.ttbar.cross_section: .*greater than 0"),
        ("ttbar_cb:", "ttbar:", 'line 5: found duplicate key "ttbar"'),
        ("role: signal", "role: signal\n    ROLE: data", "duplicate key 'ROLE'"),
        ("tt*.root", "nothing*.root", "samples.ttbar.files: no file matches"),
        ("cb.root", "gone.root", "samples.ttbar_cb.files: no such file"),
        ("cb.root", "tt2.root", "ttbar_cb.files: .*tt2.root is already listed in samples.ttbar"),
        ("data/cb.root", "data", "is a folder"),
        ("    replaces: ttbar\n", "", "would count twice"),
        ("replaces: ttbar", "replaces: tt", "no background sample is named 'tt'"),
        ("models:", "tag_regions: {sample: top}\nmodels:", "tag_regions.sample"),
        ("models:", "systematics: {x: {up: 2, samples: tt}}\nmodels:", "systematics.x.samples"),
        ("models:", "systematics: {mu: {up: 2}}\nmodels:", "uses that name"),
        ("models:", "fit: {observed: {luminosity: 1}}\nmodels:", "either counts or a sample"),
        ("ttbar_cb:", '"ttbar ":', "two names are 'ttbar'"),
        ("models:", "systematics: {x: {up: 0.05}}\nmodels:", "For a change of 5%, write 1.05"),
        ("models:", "systematics: {x: {up: 5}}\nmodels:", "For 5%, write 1.05"),
        ("models:", "systematics: {x: {shift: jet_scale, size: 2}}\nmodels:", "For 2%, write 0.02"),
        ("models:", "systematics: {x: {per_bin: 3}}\nmodels:", "For 3%, write 0.03"),
        ("models:", "systematics: {x: {up: 1.1, size: 0.1}}\nmodels:", "size does not go with up"),
        ("models:", "systematics: {jez: null}\nmodels:", "jez: is empty, and not one of jes"),
        ("models:", "fit: {luminosities: 140000}\nmodels:", "is it in 1/pb"),
        ("models:", "selection: {jet: {min_pt: 25000}}\nmodels:", "is it in MeV"),
        ("models:", "selection: {w_candidate: {min_pt: 0.2}}\nmodels:", "is it in TeV"),
        ("{epochs: 100}", "{epochs: 100, kind: assignment}", "settings of both"),
        ("models:", "processors: {earlier: own.py}\nmodels:", "name of a folder in the output"),
        ("models:", f"tag_regions: {{{PINNED}, sample: top}}\nmodels:", "tag_regions.sample"),
        ("models:", f"tag_regions: {{{PINNED}, efficiencies: {{b1: 0.5}}}}\nmodels:", "not both"),
        ("  ttbar:\n", "\tttbar:\n", "line 2"),
    ],
)
def test_errors_say_where(folder, old, new, message):
    assert old in CLEAN
    with pytest.raises(ConfigError, match=message):
        load(folder, CLEAN.replace(old, new))


def test_a_link_to_a_listed_file_is_the_same_file(folder):
    (folder / "data/tt3.root").symlink_to(folder / "data/tt1.root")
    with pytest.raises(ConfigError, match="already listed"):
        load(folder, CLEAN)


def test_limits(folder, monkeypatch):
    with pytest.raises(ConfigError, match="1 MiB"):
        load(folder, CLEAN + "#" * 2**20)
    levels = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 20}]\n" for i in range(9))
    with pytest.raises(ConfigError, match="aliases expand"):
        load(folder, "a0: &a0 [1]\n" + levels)
    with pytest.raises(ConfigError, match="save it as UTF-8"):
        load(folder, CLEAN.encode("utf-16"))
    monkeypatch.setattr(patterns, "MAX_FILES", 2)
    with pytest.raises(ConfigError, match="limit of 2 files"):
        load(folder, CLEAN)


def test_names_are_text_in_a_notebook(folder):
    analysis, _ = load(folder, CLEAN.replace("ttbar_cb:", '"<b>t&t$":'))
    assert "samples.&lt;b&gt;t&amp;t$.role" in analysis._repr_html_()


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs/analysis-file.md"
    assert page.read_text(encoding="utf-8") == reference_page(), "run `make reference`"
