"""Packages import only those below them, counting imports in functions and for type checking."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "vcb_coffea"
ORDER = ("config", "events", "tagging", "serving", "sources", "training", "evaluation", "b_flavour")
ABOVE = ("pipeline", "statistics", "report", "histograms", "api", "cli")


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


@pytest.mark.parametrize("package", ORDER)
def test_no_import_points_upwards(package):
    higher = {f"vcb_coffea.{name}" for name in (*ORDER[ORDER.index(package) + 1 :], *ABOVE)}
    found = [(path, name) for path in (PACKAGE / package).rglob("*.py") for name in imported(path)]
    assert found
    assert [(path, name) for path, name in found if ".".join(name.split(".")[:2]) in higher] == []
