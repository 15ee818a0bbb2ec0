"""Check that the detector card of each dataset suits the taggers."""

from collections.abc import Mapping

from vcb_coffea.pipeline.inputs import is_tagged
from vcb_coffea.pipeline.keys import digest
from vcb_coffea.pipeline.tag import TaggedFiles
from vcb_coffea.pipeline.workbench import Workbench
from vcb_coffea.sources.delphes import describe


def card_problems(
    used: Mapping[str, list[str]], tagged: TaggedFiles, bench: Workbench
) -> list[str]:
    """Sentences about the first Delphes file of each dataset."""
    first: dict[str, tuple[str, int]] = {}
    for name, urls in used.items():
        for url in urls:
            if url in tagged.pieces and not is_tagged(url):
                header = tagged.pieces[url][0].header
                if header.origin.source == "delphes" and header.totals.n_events:
                    first[name] = url, header.origin.entries[0].file_id
                    break
    key = digest({name: identity for name, (_, identity) in first.items()})
    found = bench.folder.finished("detector", key)
    if found is None:
        futures = {name: bench.cluster.submit(describe, url) for name, (url, _) in first.items()}
        found = {name: future.result().problems for name, future in futures.items()}
        bench.folder.finish("detector", key, [], found)
    return [
        f"The detector card of {name} does not suit the taggers. {problem}"
        for name, problems in found.items()
        for problem in problems
    ]
