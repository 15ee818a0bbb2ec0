"""A recipe's jets as streams of batches, with bounded memory whatever their number."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import InputError
from vcb_coffea.events.identity import mix, to_uniform
from vcb_coffea.tagging.inputs import Particles
from vcb_coffea.training import reweighting
from vcb_coffea.training.batches import Examples, batches_of
from vcb_coffea.training.jets import Jets
from vcb_coffea.training.recipe import Recipe
from vcb_coffea.training.shards import Shard

POOL_PARTICLES = 12_000_000
"""Shards are shuffled together up to about this many constituents, which take 1 GB."""
_TYPICAL_LENGTH = {"small_r": 20, "large_r": 60}


class Dataset:
    """Events are split between training and validation by their identity."""

    def __init__(self, recipe: Recipe, shards: Sequence[Shard]) -> None:
        self.recipe, self.shards = recipe, list(shards)
        self._class_of, self._share_of = recipe.class_of_label(), recipe.share_of_class()
        card = recipe.card()
        self._pool_jets = POOL_PARTICLES // _TYPICAL_LENGTH[card.kind]
        self._n_bins = reweighting.n_bins(recipe.reweighting) if recipe.reweighting else 1
        # A sample that fits in one pool is read once, and its validation jets likewise.
        self._pool = lru_cache(maxsize=2)(self._read_pool)

        cells = np.zeros((self._share_of.max() + 1) * self._n_bins, dtype=np.int64)
        per_class = np.zeros(len(card.classes), dtype=np.int64)
        self._sizes = np.zeros((2, len(shards)), dtype=np.int64)
        with_target = 0
        for position, shard in enumerate(self.shards):
            jets = shard.jets()
            self._sizes[1, position] = self._chosen(shard, jets, validation=True).sum()
            jets = jets.take(self._chosen(shard, jets, validation=False))
            self._sizes[0, position] = len(jets)
            cells += np.bincount(self._cells(jets), minlength=len(cells))
            per_class += np.bincount(self._class_of[jets.label], minlength=len(per_class))
            with_target += int(np.isfinite(jets.generator_pt).sum())
        self.n_training, self.n_validation = self._sizes.sum(axis=1).tolist()
        self.class_counts = dict(zip(card.classes, per_class.tolist(), strict=True))
        if np.count_nonzero(per_class) < 2 or not self.n_validation:
            raise InputError(
                f"only {self.n_training} training jets in {np.count_nonzero(per_class)} classes "
                f"and {self.n_validation} validation jets pass the recipe; add or change files"
            )
        if recipe.regression_weight and not with_target:
            raise InputError(
                "the pT regression needs the branch GenJet, which these files lack; "
                "simulate them with it, or set regression_weight: 0"
            )
        self._rates = np.ones(len(cells))
        if recipe.reweighting:
            counts = cells.reshape(-1, self._n_bins)
            self._rates = reweighting.draw_rates(counts, recipe.reweighting).ravel()

    def training(self, rng: np.random.Generator) -> Iterator[Examples]:
        """One pass, in which the reweighting decides how often each jet is drawn."""
        for pool in self._pools(rng, validation=False):
            drawn = reweighting.draw(pool.weights.astype(np.float64), rng)
            unweighted = replace(pool, weights=np.ones_like(pool.weights))
            yield from batches_of(unweighted, self.recipe.optimisation.batch_size, rng, drawn)

    def validation(self, rng: np.random.Generator) -> Iterator[Examples]:
        """Every validation jet once, with its reweighting as a weight."""
        for pool in self._pools(rng, validation=True):
            yield from batches_of(pool, self.recipe.optimisation.batch_size, rng)

    def _chosen(self, shard: Shard, jets: Jets, validation: bool) -> NDArray[np.bool_]:
        recipe = self.recipe
        files = np.full(len(jets), shard.file_id, dtype=np.uint64)
        place = to_uniform(mix(mix(files, 0), jets.entry)) - recipe.validation_fraction
        used = (1 - recipe.validation_fraction) * recipe.training_fraction
        in_part = place < 0 if validation else (place >= 0) & (place < used)
        chosen: NDArray[np.bool_] = in_part & (self._class_of[jets.label] >= 0)
        return chosen & recipe.jets.passes(jets)

    def _cells(self, jets: Jets) -> NDArray[np.int64]:
        settings = self.recipe.reweighting
        shares: NDArray[np.int64] = self._share_of[self._class_of[jets.label]]
        return shares * self._n_bins + reweighting.bin_of(jets, settings) if settings else shares

    def _pools(self, rng: np.random.Generator, validation: bool) -> Iterator[Examples]:
        sizes = self._sizes[int(validation)]
        order = rng.permutation(np.flatnonzero(sizes))
        n_pools = min(-(-int(sizes.sum()) // self._pool_jets), len(order))
        for positions in np.array_split(order, n_pools):
            yield self._pool(tuple(np.sort(positions).tolist()), validation)

    def _read_pool(self, positions: tuple[int, ...], validation: bool) -> Examples:
        all_jets, all_particles = [], []
        for shard in (self.shards[position] for position in positions):
            jets = shard.jets()
            chosen = self._chosen(shard, jets, validation)
            all_jets.append(jets.take(chosen))
            all_particles.append(shard.particles().take(chosen, self.recipe.max_particles))
        jets = Jets.concatenate(all_jets)
        return Examples(
            Particles.concatenate(all_particles),
            self._class_of[jets.label],
            self._rates[self._cells(jets)].astype(np.float32),
            np.log(jets.generator_pt / jets.pt),
        )
