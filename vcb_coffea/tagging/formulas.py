"""The one-line discriminants of a model card: a weighted sum, or a ratio of two."""

import ast
import math
from dataclasses import dataclass

MAX_FORMULA_LENGTH = 1000
_GRAMMAR = "write a weighted sum of names, or a ratio of two, such as b / (b + 0.2 * c + udsg)"


@dataclass(frozen=True)
class Formula:
    """Weights by name. The formula is parsed, never executed."""

    numerator: dict[str, float]
    denominator: dict[str, float] | None


def parse_formula(text: str) -> Formula:
    """Raises ValueError, for the card's validation to report."""
    if len(text) > MAX_FORMULA_LENGTH:
        raise ValueError(f"longer than the limit of {MAX_FORMULA_LENGTH} characters")
    try:
        tree = ast.parse(" ".join(text.split()), mode="eval").body
        if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Div):
            return Formula(_weights(tree.left), _weights(tree.right))
        return Formula(_weights(tree), None)
    except (SyntaxError, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"cannot read '{text}'; {_GRAMMAR}") from error


def _weights(node: ast.expr) -> dict[str, float]:
    match node:
        case ast.Name(id=name):
            return {name: 1.0}
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            total = _weights(left)
            for name, weight in _weights(right).items():
                total[name] = total.get(name, 0.0) + weight
            return total
        case (
            ast.BinOp(left=ast.Constant(value=int() | float() as factor), op=ast.Mult(), right=rest)
            | ast.BinOp(
                left=rest, op=ast.Mult(), right=ast.Constant(value=int() | float() as factor)
            )
        ) if math.isfinite(factor):
            return {name: factor * weight for name, weight in _weights(rest).items()}
    raise ValueError(_GRAMMAR)
