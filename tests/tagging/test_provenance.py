import json
from pathlib import Path

import pytest

from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import FormatError
from vcb_coffea.events.origin import Recipe
from vcb_coffea.sources.detect import probe
from vcb_coffea.tagging.provenance import EventSources, trained_on_events, write_provenance


@pytest.fixture(scope="module")
def origin():
    file = probe(str(Path(__file__).parents[1] / "data" / "truth.root"))
    return file.origin(Recipe(selection=Selection()))


def test_a_job_is_known_by_its_settings_and_its_seed(origin, tmp_path):
    made = origin.simulation[0].sample
    for job, expected in [
        ((made.settings, made.job_seed), True),
        ((made.settings, made.job_seed + 1), False),
        (("other", made.job_seed), False),
    ]:
        write_provenance(str(tmp_path), EventSources(frozenset({1}), frozenset({job})), {})
        assert trained_on_events(tmp_path, "small_r", origin) == expected


def test_version_1_knows_files(origin, tmp_path):
    assert not trained_on_events(tmp_path, "small_r", origin)
    content = {"format_version": 1, "files": [f"{origin.entries[0].file_id:016x}"]}
    (tmp_path / "training.json").write_text(json.dumps(content))
    assert trained_on_events(tmp_path, "small_r", origin)


def test_a_damaged_record_is_an_error(origin, tmp_path):
    (tmp_path / "training.json").write_text('{"format_version": 2, "files": []}')
    with pytest.raises(FormatError, match="damaged"):
        trained_on_events(tmp_path, "small_r", origin)
