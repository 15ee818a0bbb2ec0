"""The two channels of the |Vcb| analysis, each with a classifier for one mass of the H±."""

from dataclasses import replace

import numpy as np

from vcb_coffea import ClassifierDesign, Hypothesis, Region, Score, shipped_processor

Resolved, Boosted = shipped_processor("resolved"), shipped_processor("boosted")


def signal_of(channel: str) -> str:
    """A channel named resolved_130 or boosted_130 looks for the sample hplus_130."""
    return f'sample == "hplus_{channel.partition("_")[2]}"'


class ResolvedSearch(Resolved):
    @property
    def classifier(self) -> ClassifierDesign:
        # Unlike W → bc, this signal differs from the background in its kinematics too.
        return replace(
            Resolved.classifier,
            signal=Hypothesis(signal_of(self.name), kinematics="H±"),
            backgrounds=[
                Hypothesis("w_up_flavour == 4 and not is_wcb", kinematics="W"),
                Hypothesis("w_up_flavour == 2", kinematics="W"),
            ],
            classes={"signal": signal_of(self.name), "background": f"not {signal_of(self.name)}"},
        )

    def regions(self) -> dict[str, Region]:
        return {"patterns": super().regions()["patterns"]}

    def controls(self) -> dict[str, Score]:
        return {"score": Score(np.linspace(0, 1, 21))}


class BoostedSearch(Boosted):
    @property
    def classifier(self) -> ClassifierDesign:
        # The category w_qq means that the candidate holds both quarks of the W or the H±.
        matched = f'category == "w_qq" and {signal_of(self.name)}'
        return replace(
            Boosted.classifier,
            signal=Hypothesis(matched, kinematics="H±"),
            backgrounds=[
                Hypothesis('category == "w_qq"', share=0.2, kinematics="W"),
                *Boosted.classifier.backgrounds,
            ],
            classes={"signal": matched, "background": f"not ({matched})"},
        )

    def controls(self) -> dict[str, Score]:
        return {"score": Score(np.linspace(0, 1, 21))}
