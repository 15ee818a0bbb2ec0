"""Conditions that users type, such as `tops == 2 and category != "top_bc"`. None is ever run."""

import ast
import operator
from collections.abc import Collection, Mapping
from functools import lru_cache, reduce
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator

from vcb_coffea.errors import ConfigError
from vcb_coffea.typography import expression_as_typed

_MAX_LENGTH = 1000
_COMPARISONS: dict[type, Any] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: np.isin,
    ast.NotIn: lambda value, among: ~np.isin(value, among),
}
_ALLOWED = (
    *(ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.USub, ast.Compare, *_COMPARISONS),
    *(ast.Name, ast.Load, ast.Constant, ast.Tuple, ast.List),
)


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float | str)
    if isinstance(node, ast.Compare):
        # A list stands only after `in`. Anywhere else it would be compared member by member.
        signs, sides = [None, *node.ops], [node.left, *node.comparators]
        return all(
            isinstance(sign, ast.In | ast.NotIn) or not isinstance(side, ast.Tuple | ast.List)
            for sign, side in zip(signs, sides, strict=True)
        )
    return isinstance(node, _ALLOWED)


@lru_cache(maxsize=1024)
def _parsed(text: str) -> ast.expr:
    try:
        is_short = len(text) <= _MAX_LENGTH
        tree = ast.parse(expression_as_typed(text), mode="eval").body if is_short else None
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        tree = None
    if tree is None or not all(map(_is_allowed, ast.walk(tree))):
        raise ValueError(
            f"'{text[:80]}' is not a condition; use names, numbers, quoted words, "
            "== != < <= > >= in, and, or, not and brackets"
        )
    return tree


def _well_formed(text: str) -> str:
    _parsed(text)
    return expression_as_typed(text)


Condition = Annotated[str, AfterValidator(_well_formed)]


def names_in(condition: str) -> set[str]:
    """In lower case."""
    return {node.id.lower() for node in ast.walk(_parsed(condition)) if isinstance(node, ast.Name)}


class Aliases(tuple[str, ...]):
    """A word that goes by several names. It equals each of them, and differs from all others."""


def holds(
    condition: str, values: Mapping[str, Any], words: Mapping[str, Collection[str]] | None = None
) -> NDArray[np.bool_]:
    """Evaluate a condition on plain values or on arrays.

    Args:
        condition: The text.
        values: What each name in it stands for.
        words: For a name that stands for text, all that it can be. Comparing it with any other
            word is then an error, and not a condition that silently never holds. Letter case is
            ignored, but for the names of samples.

    >>> holds("tops == 2 and not is_wcb", {"tops": np.array([2, 1]), "is_wcb": False}).tolist()
    [True, False]
    """
    names = {"true": True, "false": False} | dict(values)

    def spelled(typed: str, known: Collection[str]) -> str:
        alike = [name for name in known if name.casefold() == typed.casefold()]
        if typed not in known and len(alike) > 1:
            raise ConfigError(f"{condition}: '{typed}' could be {' or '.join(alike)}")
        return alike[0] if len(alike) == 1 else typed

    def truth(node: ast.expr) -> NDArray[np.bool_]:
        """Python would take the 2 in `tops == 1 or 2` for true."""
        found = np.asarray(value(node))
        if found.dtype != bool or isinstance(node, ast.Tuple | ast.List):
            raise ConfigError(
                f"{condition}: {ast.unparse(node)} is neither true nor false; compare it with "
                "something"
            )
        return found

    def operand(node: ast.expr, other: ast.expr) -> Any:
        """The value of one side, which must be a known word if the other stands for those."""
        name = spelled(other.id, names) if isinstance(other, ast.Name) else ""
        known, found = (words or {}).get(name), value(node)
        if known is None or isinstance(node, ast.Name):
            return found
        typed = list(map(str, np.ravel(found)))
        typed = typed if name == "sample" else [spelled(word, known) for word in typed]
        if wrong := set(typed).difference(known):
            raise ConfigError(
                f"{condition}: {name} is never '{wrong.pop()}'; it is one of {', '.join(known)}"
            )
        return np.reshape(typed, np.shape(found))

    def compared(left: ast.expr, sign: ast.cmpop, right: ast.expr) -> Any:
        first, second = operand(left, right), operand(right, left)
        if isinstance(first, Aliases) or isinstance(second, Aliases):
            if not isinstance(sign, ast.Eq | ast.NotEq | ast.In | ast.NotIn):
                raise ConfigError(f"{condition}: compare a word with ==, != or in")
            return np.isin(first, second).any() == isinstance(sign, ast.Eq | ast.In)
        first, second = np.asarray(first), np.asarray(second)
        if (first.dtype.kind == "U") != (second.dtype.kind == "U"):
            raise ConfigError(f"{condition}: compares a word with a number")
        return _COMPARISONS[type(sign)](first, second)

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name(id=name) if spelled(name, names) in names:
                return names[spelled(name, names)]
            case ast.Name(id=name):
                raise ConfigError(
                    f"{condition}: '{name}' is not one of {', '.join(values)}; a word needs quotes"
                )
            case ast.BoolOp(op=ast.And(), values=parts):
                return reduce(np.logical_and, map(truth, parts))
            case ast.BoolOp(values=parts):
                return reduce(np.logical_or, map(truth, parts))
            case ast.UnaryOp(op=ast.Not(), operand=part):
                return np.logical_not(truth(part))
            case ast.UnaryOp(operand=part):
                return -value(part)
            case ast.Compare(left=left, ops=signs, comparators=rights):
                return reduce(np.logical_and, map(compared, [left, *rights], signs, rights))
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                return [value(part) for part in parts]
        return ast.literal_eval(node)

    try:
        return truth(_parsed(condition))
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"{condition}: cannot be evaluated ({error})") from error
