"""Describing a tree's branches only when they are used.

A Delphes tree has about 650 branches, of which the analysis reads 45. uproot describes them all
on opening, which takes as long as tagging several hundred events.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import uproot

from vcb_coffea.sources.delphes.references import BYTE_COUNT_FLAG

_ELEMENT = uproot.classes["TBranchElement"]
# A branch starts with its byte count and version, those of TBranch and TNamed, and a TObject.
_NAME_AT = 3 * 6 + 10


class _DeferredBranch:
    def __init__(self, name: str, describe: Callable[[], Any]) -> None:
        self.name = name
        self._describe = describe

    @cached_property
    def described(self) -> Any:
        return self._describe()

    def member(self, member: str) -> Any:
        """A parent asks for the name alone."""
        return self.name if member == "fName" else self.described.member(member)


def described(branch: Any) -> Any:
    """The uproot branch for a member of a tree from `read_tree`."""
    return branch.described if isinstance(branch, _DeferredBranch) else branch


class _DeferringElement(uproot.model.DispatchByVersion):
    known_versions = _ELEMENT.known_versions

    @classmethod
    def read(cls, chunk: Any, cursor: Any, context: Any, *where: Any, **options: Any) -> Any:
        ahead = cursor.copy()
        count = int.from_bytes(ahead.bytes(chunk, 4, context))
        ahead.skip(_NAME_AT - 4)
        name = ahead.string(chunk, context)
        collection, dot, _ = name.partition(".")
        seen = context.setdefault("collections", set())
        # A collection's first leaf holds objects to which the others refer.
        if not (dot and collection in seen and count & BYTE_COUNT_FLAG):
            seen.update([collection] if dot else [])
            return _ELEMENT.read(chunk, cursor, context, *where, **options)
        describe = partial(_ELEMENT.read, chunk, cursor.copy(), dict(context), *where, **options)
        cursor.skip(4 + (count ^ BYTE_COUNT_FLAG))
        return _DeferredBranch(name, describe)


def read_tree(directory: Any, name: str) -> Any:
    """A tree whose `Collection.Leaf` branches are left until `described`, or None."""
    file = directory.file
    file.custom_classes = uproot.classes | {"TBranchElement": _DeferringElement}
    try:
        return directory.get(name)
    finally:
        file.custom_classes = None
