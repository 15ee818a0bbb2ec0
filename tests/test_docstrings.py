"""The examples in docstrings run, and every public function says what its arguments are."""

import doctest
import importlib
import inspect
from pathlib import Path

import pytest

import vcb_coffea as vcb

ROOT = Path(__file__).parents[1]
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in (ROOT / "vcb_coffea").rglob("*.py")
    if b">>> " in path.read_bytes()
)


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_run(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted > failed == 0


@pytest.mark.parametrize("name", [n for n in dir(vcb) if inspect.isfunction(getattr(vcb, n))])
def test_a_public_function_names_each_argument(name):
    function = getattr(vcb, name)
    described = inspect.getdoc(function)
    assert [
        one for one in inspect.signature(function).parameters if f"{one}:" not in described
    ] == []
