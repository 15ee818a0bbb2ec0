"""The optimisers and the schedule of their rate."""

import torch
from torch import nn
from weaver.utils.nn.optimizer.ranger import Ranger

from vcb_coffea.training.settings import Optimisation

_WARM_UP = 0.02
_FINAL_RATE = 0.01


def build_optimisers(network: nn.Module, settings: Optimisation) -> list[torch.optim.Optimizer]:
    rate, decay = settings.learning_rate, settings.weight_decay
    if settings.optimiser == "ranger":
        return [Ranger(network.parameters(), lr=rate, weight_decay=decay)]
    linear = [module.weight for module in network.modules() if isinstance(module, nn.Linear)]
    hidden = linear[:-1]
    rest = [p for p in network.parameters() if not any(p is matrix for matrix in hidden)]
    undecayed = {"params": rest, "weight_decay": 0.0}
    if settings.optimiser == "adamw":
        groups = [undecayed, {"params": hidden, "weight_decay": decay}]
        return [torch.optim.AdamW(groups, lr=rate, fused=True)]
    return [
        torch.optim.AdamW([undecayed], lr=rate, fused=True),
        torch.optim.Muon(hidden, lr=rate, weight_decay=decay, adjust_lr_fn="match_rms_adamw"),
    ]


def learning_rate(settings: Optimisation, progress: float) -> float:
    """The rate once the fraction `progress` of the training is done."""
    decayed = max(progress - (1 - settings.decay_fraction), 0) / settings.decay_fraction
    factor = min(progress / _WARM_UP, 1 - (1 - _FINAL_RATE) * min(decayed, 1))
    return settings.learning_rate * factor
