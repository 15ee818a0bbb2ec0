"""A processor is keyed by what really runs, and takes its helpers and data files to the workers."""

import ast
import gc
import pickle
import re
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import awkward as ak
import pytest
from analyses import DATA
from distributed import Client, LocalCluster

import vcb_coffea as vcb
from vcb_coffea.errors import ConfigError
from vcb_coffea.pipeline.cache import keys
from vcb_coffea.pipeline.processors import read_processor

OLD = DATA / "release_0_2_0"
TTBAR = next(OLD.glob("out/tagged/ttbar.*/*.parquet"))
RESOLVED_CLASSIFIER = OLD / "out/classifiers/resolved"
OWN = """\
import json
import os
from pathlib import Path

import awkward as ak
import numpy as np

from vcb_coffea import ChannelProcessor, Observable, Region

{top}


class Own(ChannelProcessor):
    topology = "boosted"

    def least_pt(self):
        {method}

    def preselect(self, events, cuts):
        cuts.add("high_pt", ak.fill_none(events.w_candidate.pt > self.least_pt(), False))

    def regions(self):
        return {{"all": Region({{"jets": Observable(lambda e: ak.num(e.jets), [0, 99])}})}}
"""
HERE = "HERE = Path(__file__).parent"
# The top of the processor, the body of its method, and its other files. CUT is what changes.
WAYS = {
    "a helper": ("from cuts import PT", "return PT", {"cuts.py": "PT = CUT"}),
    "a helper's helper": (
        "import cuts",
        "return cuts.PT",
        {"cuts.py": "import units\nPT = units.PT", "units.py": "PT = CUT"},
    ),
    "an import in a method": ("", "import cuts; return cuts.PT", {"cuts.py": "PT = CUT"}),
    "a package with relative imports": (
        "from lib import cuts",
        "return cuts.least()",
        {
            "lib/__init__.py": "",
            "lib/cuts.py": "def least():\n    from .deep.values import PT\n    return PT",
            "lib/deep/values.py": "PT = CUT",
        },
    ),
    "import_module": (
        "import importlib\ncuts = importlib.import_module('cuts_' + str(2022))",
        "return cuts.PT",
        {"cuts_2022.py": "PT = CUT"},
    ),
    "a folder put on the path": (
        f"import sys\n{HERE}\nsys.path.append(str(HERE.parent / 'common'))\nimport far",
        "return far.PT",
        {"../common/far.py": "PT = CUT"},
    ),
    "a file read at the top": (
        f"{HERE}\nPT = json.loads((HERE / ('cut' + str(1) + '.json')).read_text())",
        "return PT",
        {"cut1.json": "CUT"},
    ),
    "a file read in a method": (
        HERE,
        "return float(np.loadtxt(HERE / 'data' / 'pt.txt'))",
        {"data/pt.txt": "CUT"},
    ),
    "a helper's file": (
        "from lib.cuts import least",
        "return least()",
        {
            "lib/cuts.py": "import os\ndef least():\n    "
            "return int(open(os.path.join(os.path.dirname(__file__), 'pt.txt')).read())",
            "lib/pt.txt": "CUT",
        },
    ),
    "a name with a year in it": (
        f"{HERE}\nYEAR = 2022",
        "return int((HERE / f'pt_{YEAR}.txt').read_text())",
        {"pt_2022.txt": "CUT"},
    ),
    "a glob": (HERE, "return int(next(HERE.glob('*.txt')).read_text())", {"pt.txt": "CUT"}),
    "a listed folder": (
        f"{HERE}\nFILES = os.listdir(HERE / 'data')",
        "return int((HERE / 'data' / FILES[0]).read_text())",
        {"data/pt": "CUT"},
    ),
    "a file that compiled code reads": (
        f"import pyarrow.csv\n{HERE}",
        "return pyarrow.csv.read_csv(str(HERE / 'pt.csv'))['pt'][0].as_py()",
        {"pt.csv": "pt\nCUT\n"},
    ),
}
ABSOLUTE = ("", "return int(open('FOLDER/pt.txt').read())", {"pt.txt": "CUT"})


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    folder = tmp_path / "home/processors"

    def files(way, cut=300):
        top, method, others = way
        for name, text in {"own.py": OWN.format(top=top, method=method), **others}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text.replace("CUT", str(cut)).replace("FOLDER", str(folder)))
        return str(folder / "own.py")

    files.folder = folder
    return files


def least_pt(code):
    return code.load().least_pt(None)


def analysis_of(processor):
    tree = {
        "samples": {"ttbar": {"files": str(TTBAR), "cross_section": 27}},
        "models": {"sophon": "compact", "sophon_ak4": "compact"},
        "processors": {"own": processor, "boosted": None, "resolved": None},
        "fit": {"weighting": {"enabled": False}, "measurement": {"enabled": False}},
    }
    return vcb.Analysis.parse(tree, "test")


def assert_cut_at(histograms, cut):
    passing = ak.sum(ak.fill_none(vcb.open_events(TTBAR).w_candidate.pt > cut, False))
    found = histograms.channels["own"]["direct"][{"variation": "nominal"}].sum().value
    assert found == pytest.approx(passing / 100 * 27_000)
    assert passing > 0


@pytest.mark.parametrize("way", WAYS)
def test_the_key_and_what_runs_follow_each_other(write, way):
    first, same = read_processor(write(WAYS[way], 300)), read_processor(write(WAYS[way], 300))
    edited = read_processor(write(WAYS[way], 250))
    assert first.key == same.key != edited.key
    # Neither has run yet, and both have all that they need with them.
    shutil.rmtree(write.folder.parent)
    assert (least_pt(first), least_pt(edited)) == (300, 250)


def test_the_key_ignores_its_place_and_the_files_that_it_does_not_use(write, tmp_path):
    key = read_processor(write(WAYS["a helper's file"])).key
    for name in ("analysis.yml", "notes.txt", "other.py"):
        (write.folder / name).write_text("1")
    moved = shutil.move(write.folder, tmp_path / "moved")
    assert read_processor(f"{moved}/own.py").key == key


@pytest.mark.parametrize("way", [WAYS["a helper"], ABSOLUTE], ids=["helper", "data file"])
def test_an_edit_while_python_runs_fills_the_histograms_again(
    write, fill, tmp_path, monkeypatch, way
):
    write(way)
    monkeypatch.syspath_prepend(write.folder)
    for cut in (300, 250, 300):
        analysis = analysis_of(write(way, cut))
        assert_cut_at(fill(analysis, tmp_path / "out"), cut)
    write(way, 280)
    with pytest.raises(ConfigError, match="was filled with other"):
        vcb.fit_analysis(analysis, tmp_path / "out")


def test_a_helper_that_the_user_has_imported_and_changed_is_not_what_runs(write, monkeypatch):
    file = write(WAYS["a helper"])
    monkeypatch.syspath_prepend(write.folder)
    monkeypatch.setitem(sys.modules, "cuts", changed := type(sys)("cuts"))
    changed.PT = 1
    assert least_pt(read_processor(file)) == 300


def test_a_file_that_changes_under_a_run_stops_it(write):
    code = read_processor(write(ABSOLUTE))
    assert least_pt(code) == 300
    write(ABSOLUTE, 2500)
    with pytest.raises(ConfigError, match=r"pt\.txt: has changed since the run began"):
        least_pt(code)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("return open(HERE / ('cut' + str(1))).read()", "reads .*cut1, which its text does not"),
        ("return open(os.environ['VCB_TEST_FILE']).read()", "reads .*cut1, which its text"),
        ("return os.listdir(HERE)", "lists .*processors, which"),
        ("import importlib; importlib.import_module('cut' + str(2))", r"imports .*cut2\.py"),
    ],
)
def test_what_no_key_could_follow_is_refused(write, monkeypatch, method, message):
    monkeypatch.setenv("VCB_TEST_FILE", str(write.folder / "cut1"))
    code = read_processor(write((HERE, method, {"cut1": "1", "cut2.py": ""})))
    with pytest.raises(ConfigError, match=message):
        least_pt(code)


def test_a_log_and_a_scratch_file_are_no_inputs(write):
    method = (
        "print(1, file=open('FOLDER/calls.log', 'a')); scratch = tempfile.mkstemp(dir='FOLDER')[1]"
        "; return len(open(scratch).read())"
    )
    file = write(("import tempfile", method, {}))
    code = read_processor(file)
    assert least_pt(code) == 0
    assert read_processor(file).key == code.key


def test_a_mistake_in_a_helper_gives_the_helpers_line(write, refused):
    way = "import cuts", "return cuts.least()", {"cuts.py": "def least():\n    return 1 / 0"}
    refused(analysis_of(write(way)), r"cuts\.py, line 2: ZeroDivisionError")


def hiding(folder):
    def hook(event, arguments):
        if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith(folder):
            raise FileNotFoundError(2, "No such file or directory", arguments[0])

    return lambda: sys.addaudithook(hook)


def test_helpers_and_data_reach_a_worker_that_cannot_see_them(write, fill, tmp_path):
    way, options = (
        WAYS["a helper's file"],
        {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
    )
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster) as client:
        client.run(hiding(str(write.folder)))
        # The worker outlives the first run, and must not keep its helper.
        for cut in (300, 250):
            found = fill(
                analysis_of(write(way, cut)), tmp_path / "out", workers=None, client=client
            )
            assert_cut_at(found, cut)


def test_a_pickled_processor_has_them_too(write, tmp_path):
    analysis = analysis_of(write(WAYS["a helper's file"]))
    prepared = vcb.prepare_analysis(analysis, tmp_path / "out", vcb.RunOptions(workers=0))
    sent = pickle.dumps(prepared.processor("own"))
    shutil.rmtree(write.folder)
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).least_pt())"
    assert subprocess.check_output([sys.executable, "-c", program], input=sent).strip() == b"300"


def test_keys_are_made_safely_beside_a_thread_that_parses_python(write):
    """A worker thread parses conditions, and Dask's callback lets it in at any collection."""
    file, is_done = write(WAYS["a helper"]), threading.Event()

    def parse():
        while not is_done.wait(0.001):
            ast.parse("a == 1")

    def let_it_in(*_):
        time.sleep(0.002)

    keys.imports_of.cache_clear()
    keys.code_digest.cache_clear()
    (thread := threading.Thread(target=parse)).start()
    gc.callbacks.append(let_it_in)
    try:
        assert keys.code_digest("vcb_coffea.pipeline.run") != keys.code_digest("vcb_coffea.errors")
        assert least_pt(read_processor(file)) == 300
    finally:
        gc.callbacks.remove(let_it_in)
        is_done.set()
        thread.join()


def test_an_edit_of_the_library_after_its_import_does_not_change_its_key(tmp_path):
    library = Path(vcb.__file__).parent
    shutil.copytree(library, tmp_path / library.name, ignore=shutil.ignore_patterns("*.pyc"))
    program = (
        "from vcb_coffea.pipeline.cache import keys\n"
        "print('# edited', file=open('vcb_coffea/errors.py', 'a'), flush=True)\n"
        "print(keys.library_digest())"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).strip()
        for _ in range(2)
    )
    assert keys.library_digest() == first != second


def test_the_example_of_the_docs(fill, tmp_path):
    page = (Path(__file__).parents[2] / "docs/own-files.md").read_text()
    for name, text in re.findall(r"```python\n# processors/(\S+)\n(.*?)```", page, re.S):
        (tmp_path / name).write_text(text)
    (tmp_path / "limits.json").write_text('{"met": 30}')
    own = {"own": {"parameters": {"scale": 2}, "classifier": {"model": str(RESOLVED_CLASSIFIER)}}}
    analysis = analysis_of(str(tmp_path / "high_met.py")).changed(channels=own)
    cutflow = fill(analysis, tmp_path / "out").channels["own"]["cutflow"].project("step")
    events = vcb.open_events(TTBAR)
    passing = (events.n_leptons == 1) & (ak.num(events.jets) >= 4) & (events.met.pt > 60)
    assert cutflow["met"].value == pytest.approx(ak.sum(passing) / 100 * 27_000)
