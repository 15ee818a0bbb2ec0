"""A channel's data as they are kept out of sight, and put back into its histograms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import hist
import numpy as np

from vcb_coffea.histograms.blinding import Mask
from vcb_coffea.histograms.channel import ChannelHistograms, Entries
from vcb_coffea.histograms.layout import entry_name

_DATA, _BLIND, _MASK = "data/", "blind/", "mask/"


def _open_to_data(channel: ChannelHistograms) -> list[str]:
    """The counts, and all that a processor may have filled or derived by itself."""
    counts = (entry_name(region, "observed") for region in channel.layout.regions)
    return [*(name for name in counts if name in channel.entries), *channel.plain_names]


@dataclass(frozen=True)
class Sealed:
    stored: ChannelHistograms
    """Under `data/`, all that data enter. Under `mask/`, the state of each cell. Under `blind/`,
    the processor's own histograms without data."""

    @classmethod
    def of(cls, unblinded: ChannelHistograms, blind: ChannelHistograms, mask: Mask) -> Self:
        entries = {_DATA + name: unblinded.entries[name] for name in _open_to_data(unblinded)}
        entries |= {_BLIND + name: blind.entries[name] for name in blind.plain_names}
        for region, states in mask.states.items():
            entries[_MASK + region] = blind.layout.regions[region].histogram(states.astype(float))
        return cls(ChannelHistograms(entries, blind.layout))

    @classmethod
    def among(cls, stored: Mapping[str, ChannelHistograms], name: str) -> Self:
        """One channel's. Release 0.2.0 stored them twice, as unblinded and not."""
        if name in stored:
            return cls(stored[name])
        unblinded, blind = stored[f"{name} True"], stored[f"{name} False"]
        counts = {region: blind.observed(region) for region in blind.layout.regions}
        hidden = {n: np.isnan(own).astype(np.int8) for n, own in counts.items() if own is not None}
        return cls.of(unblinded, blind, Mask(hidden))

    def _under(self, prefix: str) -> dict[str, hist.Hist]:
        entries = self.stored.entries
        return {name[len(prefix) :]: entries[name] for name in entries if name.startswith(prefix)}

    def published(self, channel: ChannelHistograms, unblind: bool) -> ChannelHistograms:
        """The channel with these data, whichever it showed before."""
        entries, shown = Entries(channel.entries), self._under(_DATA)
        own = self._under(_BLIND)
        for name in (shown.keys() | own.keys()) & set(entries):
            del entries[name]
        if not unblind:
            states = {n: h.values().ravel().astype(np.int8) for n, h in self._under(_MASK).items()}
            shown = Mask(states).shown(shown, channel.layout) | own
        entries.update(shown)
        return ChannelHistograms(entries, channel.layout)
