"""The shape of the library, read from its source."""

import ast
import re
from pathlib import Path

import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from vcb_coffea.pipeline.cache.keys import imports_of

LIBRARY = Path(__file__).parents[1] / "vcb_coffea"
FILES = {
    ".".join(path.relative_to(LIBRARY.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in LIBRARY.rglob("*.py")
}
TREES = {name: ast.parse(path.read_bytes()) for name, path in FILES.items()}
CORE = ("channels", "histograms", "pipeline", "report", "results", "statistics")
# The reader of format 1.
MAY_NAME_CHANNELS = ("channels.classifiers.store",)
# The exception is a setting of the skim.
CHANNEL = re.compile(r"(?!resolved_min_jets)(boosted|resolved)(_\w+|/\w*)?")


def imported(tree, modules=FILES):
    """The library's modules, also where a function or a type checker imports them."""
    for node in ast.walk(tree):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "a stage's key cannot follow a relative import"
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            names = [name if name in modules else node.module for name in inner]
        yield from (name for name in names if name in modules)


IMPORTS = {name: set(imported(tree)) for name, tree in TREES.items()}


def circles(imports):
    names = sorted(imports)
    graph = csr_array([[other in imports[name] for other in names] for name in names])
    count, group_of = connected_components(graph, connection="strong")
    groups = (
        {n for n, group in zip(names, group_of, strict=True) if group == g} for g in range(count)
    )
    return sorted((group for group in groups if len(group) > 1), key=sorted)


def package_of(module):
    """The top level stands for `api`, whose names it has."""
    return [*module.split("."), "api"][1]


def test_a_circle_is_found_through_functions_and_type_checking():
    sources = {
        "p.a": "from p.b import B",
        "p.b": "def f():\n    from p import c",
        "p.c": "if TYPE_CHECKING:\n    import p.a",
        "p.d": "import p.a, os",
    }
    found = circles({name: set(imported(ast.parse(s), sources)) for name, s in sources.items()})
    assert found == [{"p.a", "p.b", "p.c"}]


def test_no_module_imports_one_that_leads_back_to_it():
    assert circles(IMPORTS) == []


def test_no_package_imports_one_that_leads_back_to_it():
    needs = {package_of(name): set() for name in IMPORTS}
    for name, others in IMPORTS.items():
        needs[package_of(name)] |= set(map(package_of, others))
    assert {"events", "statistics"} <= needs["pipeline"]
    assert circles(needs) == []


def test_the_core_never_imports_what_belongs_to_w_to_bc():
    importers = {
        package_of(name) for name, others in IMPORTS.items() if "wcb" in map(package_of, others)
    }
    assert "api" in importers
    assert importers <= {"api", "cli", "wcb"}


def test_the_keys_of_the_stages_see_every_import():
    for name, others in IMPORTS.items():
        wanted = {FILES[other] for other in others - {"vcb_coffea"}}
        assert wanted <= imports_of(FILES[name]), name


def lines_naming_a_channel(tree):
    for node in ast.walk(tree):
        words = [getattr(node, field, None) for field in ("value", "attr", "id", "arg")]
        if any(isinstance(word, str) and CHANNEL.fullmatch(word) for word in words):
            yield node.lineno


@pytest.mark.parametrize(
    "source",
    [
        "x == 'boosted'",
        "x['resolved/patterns']",
        "analysis.resolved.min_tags",
        "thresholds.boosted_score",
        "f(boosted=1)",
        "match x:\n case 'resolved': 1",
    ],
)
def test_a_channels_name_is_recognised(source):
    assert list(lines_naming_a_channel(ast.parse(source)))


def test_the_core_names_no_channel():
    assert [
        f"{name}:{line}"
        for name, tree in TREES.items()
        if package_of(name) in CORE and not name.endswith(MAY_NAME_CHANNELS)
        for line in lines_naming_a_channel(tree)
    ] == []
