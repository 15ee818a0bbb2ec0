"""The shape of the library, read from its source."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

LIBRARY = Path(__file__).parents[1] / "vcb_coffea"
MODULES = {
    path.relative_to(LIBRARY): ast.parse(path.read_bytes()) for path in LIBRARY.rglob("*.py")
}
CHANNELS = {"boosted", "resolved"}
MAY_KNOW_CHANNELS = (
    *("sources/", "simulation/", "events/topologies.py", "config/", "pipeline/paper.py"),
    *("events/version_1.py", "channels/classifiers/store.py"),  # the readers of format 1
)


def imported(path, tree):
    """The library's packages, also where a function or a type checker imports them."""
    for node in ast.walk(tree):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path}: a stage's key cannot follow a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        yield from (name.split(".")[1] for name in names if name.startswith("vcb_coffea."))


def test_no_package_imports_one_that_imports_it():
    packages = {Path(path.parts[0]).stem for path in MODULES}
    needs = defaultdict(set)
    for path, tree in MODULES.items():
        package = Path(path.parts[0]).stem
        # Any other name comes from the top level, which stands for `api`.
        others = {name if name in packages else "api" for name in imported(path, tree)}
        needs[package] |= others - {package}
    assert {"events", "statistics"} <= needs["pipeline"]
    TopologicalSorter(needs).prepare()


def branches_on_a_channel(tree):
    for node in ast.walk(tree):
        is_test = isinstance(node, ast.Compare | ast.MatchValue) or (
            isinstance(node, ast.Call) and getattr(node.func, "attr", "").endswith("swith")
        )
        constants = (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))
        if is_test and CHANNELS.intersection(constants):
            yield node.lineno


@pytest.mark.parametrize(
    "source",
    [
        "x == 'boosted'",
        "x in ('resolved', 1)",
        "x.startswith('boosted')",
        "match x:\n case 'resolved': 1",
    ],
)
def test_a_branch_on_a_channel_is_recognised(source):
    assert list(branches_on_a_channel(ast.parse(source)))


def test_the_framework_compares_nothing_with_a_channels_name():
    assert [
        f"{path}:{line}"
        for path, tree in MODULES.items()
        if not path.as_posix().startswith(MAY_KNOW_CHANNELS)
        for line in branches_on_a_channel(tree)
    ] == []
