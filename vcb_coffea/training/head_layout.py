"""The order in which weaver's attention blocks pass on their heads' channels.

weaver-core 0.5 keeps each head's channels together. Earlier code, and the branch that trained
Sophon, interleaves them. That branch and 0.5 write the same keys, so a state dict does not tell.
"""

from typing import Literal

from torch import Tensor

HeadLayout = Literal["grouped", "interleaved"]
Weights = dict[str, Tensor]


def _blocks_in_doubt(weights: Weights) -> list[str]:
    """Only scaling the heads reorders them, and weaver converts `in_proj_weight` keys itself."""
    blocks = (key.removesuffix("c_attn") for key in weights if key.endswith(".c_attn"))
    return [
        block
        for block in blocks
        if f"{block}attn.in_proj.weight" in weights and weights[f"{block}c_attn"].numel() > 1
    ]


def readings(weights: Weights) -> dict[HeadLayout, Weights]:
    """For each layout that the weights can have, what weaver 0.5 must load to give their scores."""
    if any(key.endswith("attn.in_proj_weight") for key in weights):
        return {"interleaved": weights}
    # Under their older names, weaver undoes the interleaving as it loads them.
    older = {
        f"{block}attn.in_proj.{part}": f"{block}attn.in_proj_{part}"
        for block in _blocks_in_doubt(weights)
        for part in ("weight", "bias")
    }
    return {"grouped": weights, "interleaved": {older.get(k, k): v for k, v in weights.items()}}


def is_in_doubt(weights: Weights) -> bool:
    """Whether the two layouts would give different scores, and the keys allow both."""
    return bool(_blocks_in_doubt(weights))
