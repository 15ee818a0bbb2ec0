"""What an analysis must settle about NanoAOD: its sums of weights, and what its events passed."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from vcb_coffea.config.nanoaod import TIGHT, TIGHT_CONDITIONS, NanoAODSettings
from vcb_coffea.config.samples import SumWeights
from vcb_coffea.errors import InputError
from vcb_coffea.events.origin import NanoFile
from vcb_coffea.pipeline.cache.tagged_store import TaggedFile


def _entries_read(tagged: Sequence[TaggedFile]) -> Counter[int]:
    read: Counter[int] = Counter()
    for span in (span for part in tagged for span in part.header.origin.entries):
        read[span.file_id] += span.stop - span.start
    return read


def _files(tagged: Sequence[TaggedFile]) -> dict[int, NanoFile]:
    return {file.file_id: file for part in tagged for file in part.header.origin.nanoaod}


def refuse_undeclared_skim(name: str, tagged: Sequence[TaggedFile]) -> None:
    """A skim and a truncated copy look alike, and need different sums."""
    remedy = (
        "Give it `sum_weights: runs` if it is a skim and the cross section is that before the "
        "skim, or `sum_weights: events` if the cross section is that of the events in the files."
    )
    known, read = _files(tagged), _entries_read(tagged)
    for file in known.values():
        if file.generated and file.generated.events not in (None, file.entries):
            raise InputError(
                f"{name}: {file.name} has {file.entries:,} events, but its Runs tree counts "
                f"{file.generated.events:,}. {remedy}"
            )
    # Without a count, only the sums can tell, and only once every event is read.
    made = [file.generated for file in known.values() if file.generated]
    is_whole = len(made) == len(read) and all(read[i] == f.entries for i, f in known.items())
    if is_whole and any(each.events is None for each in made):
        of_events = sum(part.header.totals.sum_weights for part in tagged)
        if not math.isclose(of_events, of_runs := sum(m.sum_weights for m in made), rel_tol=1e-3):
            raise InputError(
                f"{name}: the weights of its events add up to {of_events:g}, but its Runs trees "
                f"have {of_runs:g}. {remedy}"
            )


def sums_of_runs(name: str, tagged: Sequence[TaggedFile]) -> tuple[float, dict[str, float]]:
    """The nominal and the varied sums. A file that a skim left empty counts too."""
    known, read = _files(tagged), _entries_read(tagged)
    shares = []
    for span in {s.file_id: s for part in tagged for s in part.header.origin.entries}.values():
        if (file := known.get(span.file_id)) is None or file.generated is None:
            raise InputError(
                f"{name}: has `sum_weights: runs`, but {span.file} has no Runs tree with "
                "genEventSumw, or was tagged before release 0.3.0"
            )
        # A check reads only the start of each file.
        shares.append((read[file.file_id] / file.entries if file.entries else 1, file.generated))
    names = set.intersection(*(set(made.varied_weights) for _, made in shares))
    varied = {n: sum(share * made.varied_weights[n] for share, made in shares) for n in names}
    return sum(share * made.sum_weights for share, made in shares), varied


def sums_of_weights(
    name: str, choice: SumWeights | None, tagged: Sequence[TaggedFile]
) -> tuple[float, dict[str, float]]:
    """Over the events that the cross section stands for: the nominal sum, and each varied one."""
    if choice == "runs":
        return sums_of_runs(name, tagged)
    if choice is None:
        refuse_undeclared_skim(name, tagged)
    totals = [part.header.totals for part in tagged if part.header.totals.n_events]
    whole = sum(totals[1:], totals[0])
    return whole.sum_weights, dict(whole.varied_weights)


def identification_caveats(
    settings: NanoAODSettings, tagged: Sequence[TaggedFile]
) -> Iterator[str]:
    """`tight` acts where a file has its branch, so all files must agree on that."""
    known = [file for file in _files(tagged).values() if file.entries]
    for key, (branch, _) in TIGHT_CONDITIONS.items():
        lacking = [file.name for file in known if branch not in file.identification]
        if getattr(settings, key) != TIGHT or not lacking:
            continue
        if len(lacking) < len(known):
            raise InputError(
                f"{lacking[0]}: lacks the branch {branch}, which other files have, so their "
                f"objects would differ. Give nanoaod.{key} a condition that all can meet, or null."
            )
        yield f"nanoaod.{key} is not applied, as the files lack {branch}."


def data_caveats(settings: NanoAODSettings, data: Sequence[TaggedFile]) -> Iterator[str]:
    if any(part.header.origin.source == "nanoaod" for part in data):
        if not settings.require:
            yield "No trigger or filter is asked of the data (nanoaod.require)."
        if settings.lumi_mask_file is None:
            yield "The data have no luminosity mask (nanoaod.lumi_mask)."
