import resource
from contextlib import contextmanager

import pytest

from vcb_coffea import files
from vcb_coffea.errors import ConfigError, VcbError


def read(tmp_path, text):
    (tmp_path / "typed.yml").write_text(text)
    return files.read_yaml(tmp_path / "typed.yml")


def doubling(template):
    levels = (f"a{i + 1}: &a{i + 1} {template.replace('*', f'*a{i}')}\n" for i in range(60))
    return "a0: &a0 {k: 1}\n" + "".join(levels)


LONG = f"long: &long {'x' * 1000}\n"
EXPANDING = {
    "merge keys": doubling("{<<: [*, *]}"),
    "lists": doubling("[*, *]"),
    "pairs": doubling("!!pairs [a: *, b: *]"),
    "keys": doubling("{? [*, *] : 1}"),
    "a long string": f"{LONG}many: [{'*long,' * 20_000}]",
    "a long key": f"{LONG}many: [{'{*long : 1},' * 2000}]",
    "a list in itself": "a: &a [*a]",
    "a mapping merged into itself": "a: &a {<<: *a}",
}


@pytest.mark.parametrize("kind", EXPANDING)
def test_yaml_that_expands_without_bound_is_refused(tmp_path, kind):
    with pytest.raises(ConfigError, match=r"typed.yml: its aliases expand"):
        read(tmp_path, EXPANDING[kind])


def test_ordinary_aliases_and_merge_keys_work(tmp_path):
    found = read(tmp_path, "a: &a {x: 1e3, y: no}\nb: &b {<<: *a, y: 2}\nc: {<<: *b}\nd: *a")
    assert found["a"] == found["d"] == {"x": 1000, "y": "no"}
    assert found["b"] == found["c"] == {"x": 1000, "y": 2}
    assert read(tmp_path, "") is None


@pytest.mark.parametrize("merge", ["", "<<: *a, "])
def test_a_repeated_key_is_refused_beside_a_merge_key_too(tmp_path, merge):
    with pytest.raises(ConfigError, match='line 2: found duplicate key "y"'):
        read(tmp_path, f"a: &a {{x: 1}}\nb: {{{merge}y: 1, y: 2}}")


@contextmanager
def room_for(size):
    """The kernel then fails a write part of the way through, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("size", [200, 2**20], ids=["on closing", "on writing"])
def test_a_failed_write_names_the_path_and_leaves_the_old_file_alone(tmp_path, size):
    path = tmp_path / "results.json"
    files.write_bytes(path, b"old")
    with pytest.raises(VcbError, match=f"{path}: cannot be written") as raised, room_for(100):
        files.write_bytes(path, bytes(size))
    assert raised.value.__cause__ is None
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


@pytest.mark.parametrize("name", ["file/below", "folder"])
def test_a_path_that_is_in_the_way_is_named(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    with pytest.raises(VcbError, match=f"{name}: cannot be written"):
        files.write_bytes(tmp_path / name, b"new")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "folder"]
