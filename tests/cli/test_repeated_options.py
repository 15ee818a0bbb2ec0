import click
import pytest
from click.testing import CliRunner

from vcb_coffea.cli import main
from vcb_coffea.cli._repeats import refuse_conflicting_repeats

CONTEXT = click.Context(main)
SINGLE_VALUED = [
    pytest.param(verb, option, id=f"{verb} {option.opts[-1]}")
    for verb in main.list_commands(CONTEXT)
    for option in main.get_command(CONTEXT, verb).params
    if isinstance(option, click.Option) and not (option.multiple or option.is_flag)
]


@pytest.mark.parametrize(("verb", "option"), SINGLE_VALUED)
def test_two_values_are_refused_by_every_command(verb, option, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = list(getattr(option.type, "choices", ["1", "2"]))[:2]
    if getattr(option.type, "exists", False):
        (tmp_path / first).touch()
        (tmp_path / second).touch()
    # With --help, a command that failed to refuse would do no work.
    arguments = [verb, option.opts[0], first, f"{option.opts[-1]}={second}", "--help"]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 2
    assert f"takes one value, but was given '{first}' and '{second}'" in result.output


@click.command()
@click.argument("paths", nargs=-1)
@click.option("-n", type=float)
@click.option("--name")
@click.option("--each", multiple=True)
@click.option("--fast/--slow")
def example(**_):
    pass


@pytest.mark.parametrize(
    "line",
    ["-n 1e3 a -n1000", "--each a --each b", "--fast --fast", "-n 1 -- -n 2", "--name -n -n 2"],
)
def test_what_loses_no_value_is_accepted(line):
    refuse_conflicting_repeats(click.Context(example), line.split())


def test_a_switch_set_both_ways_is_refused():
    with pytest.raises(click.UsageError, match="--fast takes one value"):
        refuse_conflicting_repeats(click.Context(example), ["--fast", "--slow"])
