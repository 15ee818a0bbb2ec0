"""The training loop, for any network and any stream of labelled batches."""

import io
import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vcb_coffea import files
from vcb_coffea.errors import InputError, ModelError
from vcb_coffea.training import losses
from vcb_coffea.training.batches import Examples, as_tensors, batches_of
from vcb_coffea.training.export import export_onnx
from vcb_coffea.training.networks import Network, build_network
from vcb_coffea.training.optimisers import build_optimisers, learning_rate
from vcb_coffea.training.settings import Adversary, Architecture, Optimisation
from vcb_coffea.training.state import read_state

CHECKPOINT_VERSION = 1
_GRADIENT_LIMIT = 2.0

Stream = Callable[[np.random.Generator], Iterable[Examples]]
"""Gives one pass over some examples, in batches, with weights that average about 1."""


@dataclass(frozen=True)
class Epoch:
    number: int
    loss: float
    validation_loss: float | None
    cpu_seconds: float


class Trainer:
    """Trains on CUDA in mixed precision where there is a GPU, and on the CPU otherwise.

    With a `regression_weight`, the network's last three outputs are the pT regression.
    """

    def __init__(
        self,
        network: Network,
        settings: Optimisation,
        adversary: Adversary | None = None,
        regression_weight: float = 0.0,
    ) -> None:
        cuda = torch.cuda.is_available()
        self.device = torch.device("cuda" if cuda else "cpu")
        self.network, self.settings = network.to(self.device), settings
        self.adversary, self.regression_weight = adversary, regression_weight
        n_regression = 1 + len(losses.QUANTILES) if regression_weight else 0
        self.n_classes = network.n_outputs - n_regression
        self.optimisers = build_optimisers(network, settings)
        float16 = cuda and not torch.cuda.is_bf16_supported(including_emulation=False)
        self.low_precision = torch.float16 if float16 else torch.bfloat16
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=float16)
        self.history: list[Epoch] = []
        self.best: dict[str, Tensor] = {}

    def fit(
        self,
        stream: Stream,
        n_examples: int,
        validation: Stream | None = None,
        checkpoint: files.Location | None = None,
        report: Callable[[Epoch], None] | None = None,
    ) -> list[Epoch]:
        """Train, and leave the network with the weights of its best epoch on `validation`.

        A pass over `stream` has about `n_examples`. A training that finds its `checkpoint` goes
        on from there.
        """
        if checkpoint is not None and files.exists(checkpoint):
            self._restore(checkpoint)
        per_epoch = self.settings.examples_per_epoch or n_examples
        while len(self.history) < self.settings.epochs:
            started = time.process_time()
            loss = self._train_epoch(stream, per_epoch)
            checked = None if validation is None else self._validate(validation)
            earlier = [e.validation_loss for e in self.history if e.validation_loss is not None]
            if checked is None or checked <= min(earlier, default=math.inf):
                self.best = {k: v.cpu().clone() for k, v in self.network.state_dict().items()}
            epoch = Epoch(len(self.history) + 1, loss, checked, time.process_time() - started)
            self.history.append(epoch)
            if checkpoint is not None:
                self._save(checkpoint)
            if report is not None:
                report(epoch)
        self.network.load_state_dict(self.best)
        self.network.eval()
        return self.history

    def _train_epoch(self, stream: Stream, n_examples: int) -> float:
        # Seeding each epoch by its number makes a resumed training repeat an unbroken one.
        done = len(self.history)
        rng = np.random.default_rng([self.settings.seed, done])
        torch.manual_seed(int(rng.integers(2**62)))
        self.network.train()
        norms = [m for m in self.network.modules() if isinstance(m, torch.nn.BatchNorm1d)]
        seen, total = 0, torch.zeros((), device=self.device)
        for batch in _endless(stream, rng):
            seen += len(batch)
            progress = (done + seen / n_examples) / self.settings.epochs
            # A batch of like lengths has statistics of its own, which inference lacks, so the
            # second half of the training uses the running ones.
            for norm in norms:
                norm.train(progress < 0.5)
            total += self._step(batch, learning_rate(self.settings, progress)) * len(batch)
            if seen >= n_examples:
                break
        return _finite(float(total) / seen)

    def _step(self, batch: Examples, rate: float) -> Tensor:
        features, vectors, mask = as_tensors(batch.particles, device=self.device)
        weights = torch.from_numpy(batch.weights).to(self.device)
        self.network.zero_grad()
        features.requires_grad_(self.adversary is not None)
        outputs = self._outputs(features, vectors, mask)
        loss = (self._losses(outputs, batch) * weights).mean()
        self.scaler.scale(loss).backward()
        if self.adversary is not None:
            shifted = losses.attack(features, features.grad, mask, self.adversary.epsilon)
            attacked = self._outputs(shifted, vectors, mask)
            moved = losses.divergence(attacked[:, : self.n_classes], outputs[:, : self.n_classes])
            self.scaler.scale(self.adversary.weight * (moved * weights).mean()).backward()
        for optimiser in self.optimisers:
            self.scaler.unscale_(optimiser)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _GRADIENT_LIMIT, foreach=True)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate
            self.scaler.step(optimiser)
        self.scaler.update()
        return loss.detach()

    def _outputs(self, features: Tensor, vectors: Tensor, mask: Tensor) -> Tensor:
        kind = self.device.type
        with torch.autocast(kind, self.low_precision, enabled=kind == "cuda"):
            return self.network(features, vectors, mask).float()

    def _losses(self, outputs: Tensor, batch: Examples) -> Tensor:
        targets = torch.from_numpy(batch.targets).to(self.device)
        loss = functional.cross_entropy(outputs[:, : self.n_classes], targets, reduction="none")
        if self.regression_weight:
            log_ratios = torch.from_numpy(batch.log_ratios).to(self.device)
            regression = losses.regression_loss(outputs[:, self.n_classes :], log_ratios)
            loss = loss + self.regression_weight * regression
        return loss

    def _validate(self, validation: Stream) -> float:
        self.network.eval()
        total = weight = 0.0
        with torch.no_grad():
            for batch in validation(np.random.default_rng(self.settings.seed)):
                outputs = self._outputs(*as_tensors(batch.particles, device=self.device))
                total += float(self._losses(outputs, batch).cpu().numpy() @ batch.weights)
                weight += float(batch.weights.sum())
        if weight == 0:
            raise InputError("there are no examples to validate on")
        return _finite(total / weight)

    def _save(self, checkpoint: files.Location) -> None:
        state = {
            "format_version": CHECKPOINT_VERSION,
            "network": self.network.state_dict(),
            "best": self.best,
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "scaler": self.scaler.state_dict(),
            "history": [asdict(epoch) for epoch in self.history],
        }
        stream = io.BytesIO()
        torch.save(state, stream)
        files.write_bytes(checkpoint, stream.getvalue())

    def _restore(self, checkpoint: files.Location) -> None:
        state = read_state(checkpoint)
        files.check_format_version(state.get("format_version"), CHECKPOINT_VERSION, checkpoint)
        self.network.load_state_dict(state["network"])
        self.best = state["best"]
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        self.history = [Epoch(**epoch) for epoch in state["history"]]


def _endless(stream: Stream, rng: np.random.Generator) -> Iterator[Examples]:
    while True:
        # Batch normalisation cannot train on a single example.
        batches = (batch for batch in stream(rng) if len(batch) > 1)
        first = next(batches, None)
        if first is None:
            raise InputError("there are too few examples to train on")
        yield from itertools.chain([first], batches)


def _finite(loss: float) -> float:
    if not math.isfinite(loss):
        raise ModelError("the loss is not finite: check the inputs, or lower the learning rate")
    return loss


def _in_memory(examples: Examples, batch_size: int) -> Stream:
    weights = np.asarray(examples.weights, dtype=np.float64)
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.sum() > 0):
        raise InputError("training needs examples whose weights are finite and not negative")
    scaled = replace(
        examples,
        targets=np.asarray(examples.targets, dtype=np.int64),
        weights=(weights / weights.mean()).astype(np.float32),
    )
    return lambda rng: batches_of(scaled, batch_size, rng)


def train_classifier(
    architecture: Architecture,
    n_classes: int,
    examples: Examples,
    settings: Optimisation,
    validation: Examples | None = None,
    report: Callable[[Epoch], None] | None = None,
) -> tuple[bytes, list[Epoch]]:
    """Train on examples that fit in memory. Gives the checked ONNX file and the history."""
    n_features = examples.particles.features.shape[1]
    network = build_network(architecture, n_features, n_classes, settings.seed)
    history = Trainer(network, settings).fit(
        _in_memory(examples, settings.batch_size),
        len(examples),
        None if validation is None else _in_memory(validation, settings.batch_size),
        report=report,
    )
    return export_onnx(network, examples.particles), history
