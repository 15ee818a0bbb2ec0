"""Check that the detector card of each dataset suits the taggers."""

from collections.abc import Mapping

from vcb_coffea.pipeline.cache.keys import code_digest, digest
from vcb_coffea.pipeline.cache.tagged_store import TaggedFiles
from vcb_coffea.pipeline.execution.context import RunContext
from vcb_coffea.pipeline.inputs.files import is_tagged
from vcb_coffea.sources.delphes import describe


def card_problems(
    used: Mapping[str, list[str]], tagged: TaggedFiles, context: RunContext
) -> list[str]:
    """Sentences about the first Delphes file of each dataset."""
    first: dict[str, tuple[str, str]] = {}
    for name, urls in used.items():
        for url in urls:
            if url in tagged.files and not is_tagged(url):
                header = tagged.files[url][0].header
                if header.origin.source == "delphes" and header.totals.n_events:
                    first[name] = url, tagged.files[url][0].checksum
                    break
    key = digest({name: identity for name, (_, identity) in first.items()}, code_digest(__name__))
    found = context.folder.finished("detector", key)
    if found is None:
        futures = {name: context.cluster.submit(describe, url) for name, (url, _) in first.items()}
        found = {name: future.result().problems for name, future in futures.items()}
        context.folder.finish("detector", key, [], found)
    return [
        f"The detector card of {name} does not suit the taggers. {problem}"
        for name, problems in found.items()
        for problem in problems
    ]
