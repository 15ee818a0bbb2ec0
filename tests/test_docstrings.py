"""The examples in docstrings run, and every public name has one."""

import doctest
import importlib
import inspect
import re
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


@pytest.mark.parametrize("name", dir(vcb))
def test_a_public_name_is_described_and_describes_no_argument_that_it_lacks(name):
    described = inspect.getdoc(public := getattr(vcb, name))
    assert described
    if "Args:" in described:
        named = re.findall(r"^    (\w+): ", described.partition("Args:")[2], re.M)
        assert set(named) <= set(inspect.signature(public).parameters)
