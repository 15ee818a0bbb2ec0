"""Text that was pasted from a web page, a slide or a PDF, as it would have been typed."""

import re
import unicodedata

_SPACES = "\u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_INVISIBLE = "\u00ad\u200b\u200e\u200f\u2060\ufeff"
_DASHES = "\u2010\u2011\u2012\u2013\u2014\u2212"
_TYPED = str.maketrans(
    dict.fromkeys(_SPACES, " ") | dict.fromkeys(_DASHES, "-") | dict.fromkeys(_INVISIBLE, "")
)
_DOUBLE_QUOTES, _SINGLE_QUOTES = "\u201c\u201d\u201e", "\u2018\u2019\u201a"
_QUOTED = "|".join(f"[{marks}]([^{marks}]*)[{marks}]" for marks in (_DOUBLE_QUOTES, _SINGLE_QUOTES))
_SIGNS = {"≤": "<=", "≥": ">=", "≠": "!="}
_BLANK = f"[ {_SPACES}{_INVISIBLE}]"
# Where YAML needs a plain space. Elsewhere an odd one may be part of a file's name.
_LAYOUT = re.compile(
    rf"^(-|{_BLANK})+|(?<=[:,\[{{]){_BLANK}+|(?<!{_BLANK}){_BLANK}++(?=[#\]}}]|\r?$)", re.MULTILINE
)


def as_typed(text: str) -> str:
    """A name or a number, with plain spaces and minus signs, and without curly quotes around it.

    >>> as_typed("\u201c\u22120.5\u201d\u00a0")
    '-0.5'
    """
    text = unicodedata.normalize("NFC", text).translate(_TYPED).strip()
    quoted = re.fullmatch(_QUOTED, text)
    return (quoted[1] or quoted[2] or "").strip() if quoted else text


def expression_as_typed(text: str) -> str:
    """The same for an expression, with straight quotes around its words and ASCII comparisons."""

    def straightened(part: re.Match[str]) -> str:
        word = part[1] or part[2]
        return repr(word) if word else _SIGNS.get(part[0], part[0])

    return re.sub(rf""""[^"]*"|'[^']*'|{_QUOTED}|[≤≥≠]""", straightened, as_typed(text))


def with_plain_layout(document: str) -> str:
    """YAML whose indentation and separators are plain spaces."""
    return _LAYOUT.sub(lambda gap: gap[0].translate(_TYPED), document)
