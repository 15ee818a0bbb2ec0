import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcb_coffea.config.conditions import holds
from vcb_coffea.errors import ConfigError

VALUES = {
    "tops": np.array([0, 1, 2, 2]),
    "is_wcb": np.array([False, True, False, True]),
    "Kind": np.array(["a", "b", "a", "c"]),
}
WORDS = {"Kind": ("a", "b", "c")}
SIMPLE = ["is_wcb", "tops == 2", "-1 < tops <= 1", "tops not in (0, 2)", "Kind in ['a', 'c']"]
CONDITIONS = st.recursive(
    st.sampled_from(SIMPLE),
    lambda parts: (
        parts.map("not ({})".format)
        | st.tuples(parts, st.sampled_from([" and ", " or "]), parts).map("".join)
    ),
    max_leaves=6,
)


@given(CONDITIONS)
def test_conditions_mean_what_they_do_in_python(condition):
    rows = [dict(zip(VALUES, row, strict=True)) for row in zip(*VALUES.values(), strict=True)]
    assert holds(condition, VALUES, WORDS).tolist() == [eval(condition, row) for row in rows]


def test_names_ignore_letter_case():
    assert holds("TOPS == 2 and is_wcb == TRUE and kind != 'a'", VALUES, WORDS).sum() == 1


@pytest.mark.parametrize(
    "condition",
    [
        "open({path!r}, 'w')",
        "__import__('pathlib').Path({path!r}).touch()",
        "[open({path!r}, 'w') for _ in (1,)]",
        'f\'{{open("{path}", "w")}}\' == Kind',
        "tops.tofile({path!r})",
        "(lambda: open({path!r}, 'w'))()",
    ],
)
def test_no_code_is_run(tmp_path, condition):
    with pytest.raises(ConfigError, match="not a condition"):
        holds(condition.format(path=str(tmp_path / "made")), VALUES)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("top == 2", "'top' is not one of"),
        ("Kind == a", "needs quotes"),
        ("Kind == 'd'", "never 'd'"),
        ("tops == '2'", "a word with a number"),
        ("tops", "neither true nor false"),
        ("tops == 1 or 2", "2 is neither true nor false"),
        ("Kind == 'a' or 'b'", "'b' is neither true nor false"),
        ("tops == (1, 2, 2, 2)", "not a condition"),
        ("tops == None", "not a condition"),
        ("tops = 2", "not a condition"),
        ("is_wcb & is_wcb", "not a condition"),
        ("(" * 400 + "is_wcb" + ")" * 400, "not a condition"),
        ("", "not a condition"),
    ],
    ids=lambda text: text[:24],
)
def test_mistakes_are_refused(condition, message):
    with pytest.raises(ConfigError, match=message):
        holds(condition, VALUES, WORDS)
