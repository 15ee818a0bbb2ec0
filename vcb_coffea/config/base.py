"""The base of every validated section of a file that users type."""

import difflib
from collections.abc import Iterable
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from vcb_coffea.errors import ConfigError
from vcb_coffea.files import Location, read_yaml
from vcb_coffea.typography import as_typed


def _choices(annotation: Any) -> dict[str, str]:
    """The words that a field allows, by their case-folded form."""
    if get_origin(annotation) is Literal:
        return {word.casefold(): word for word in get_args(annotation) if isinstance(word, str)}
    return {key: word for part in get_args(annotation) for key, word in _choices(part).items()}


def _takes_any_text(annotation: Any) -> bool:
    """Such a field may hold a path or a label, which must stay as it is."""
    return annotation in (str, Any) or any(map(_takes_any_text, get_args(annotation)))


def _typed(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_typed, value))
    return as_typed(value) if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct_keys(value: Any) -> Any:
    if value is None:  # a heading with every line under it commented out
        return {}
    if not isinstance(value, dict):
        return value
    names = [as_typed(str(key)) for key in value]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"two names are '{twice}', but for their spaces or quotes")
    return {_typed(key): member for key, member in value.items()}


def refuse_twins(names: Iterable[str]) -> None:
    """For names that become files, or that are looked up without regard to letter case."""
    seen: dict[str, str] = {}
    for name in names:
        if (twin := seen.setdefault(name.casefold(), name)) != name:
            raise ValueError(f"'{twin}' and '{name}' differ only in letter case")


Typed = BeforeValidator(_typed)
"""For a name, which may have been pasted with odd spaces, dashes or quotes."""
OneOrMany = BeforeValidator(_listed)
"""For a list that may be typed as its only member."""
DistinctKeys = BeforeValidator(_distinct_keys)
"""For a mapping, whose keys lose their outer spaces."""


class Section(BaseModel):
    """Unknown keys are errors. Keys and fixed words ignore letter case and outer spaces."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        if data is None:  # a heading with every line under it commented out
            return {}
        if not isinstance(data, dict):
            return data
        names = {name.casefold(): name for name in cls.model_fields}
        tidy = {}
        for key, value in data.items():
            folded = as_typed(str(key)).casefold()
            if folded not in names:
                # A section that also takes the user's own names refuses only a near miss.
                is_open = cls.model_config["extra"] == "allow"
                close = difflib.get_close_matches(
                    folded, names, n=1, cutoff=0.9 if is_open else 0.6
                )
                if is_open and not close and not isinstance(value, bool):
                    tidy[as_typed(str(key))] = _typed(value)
                    continue
                hint = f"did you mean '{close[0]}'?" if close else f"use {', '.join(names)}"
                raise ValueError(f"unknown key '{key}'; {hint}")
            name = names[folded]
            if name in tidy:
                raise ValueError(f"duplicate key '{key}'")
            field = cls.model_fields[name]
            is_patterned = any(getattr(note, "pattern", None) for note in field.metadata)
            if is_patterned or not _takes_any_text(field.annotation):
                value = _typed(value)
            if isinstance(value, str):
                value = _choices(field.annotation).get(as_typed(value).casefold(), value)
            if isinstance(value, bool) and "bool" not in repr(field.annotation):
                raise ValueError(f"{name} cannot be {str(value).lower()}")
            tidy[name] = value
        return tidy

    @classmethod
    def parse(cls, data: Any, origin: Location) -> Self:
        """Validate, with an error that says where in `origin` the fault is."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(str(part) for part in first["loc"])
            problem = first["msg"].removeprefix("Value error, ")
            if first["type"] != "value_error" and isinstance(first["input"], str | int | float):
                problem += f", not {first['input']!r}"
            parts = (str(origin), place, problem)
            raise ConfigError(": ".join(part for part in parts if part)) from error

    @classmethod
    def read(cls, location: Location) -> Self:
        return cls.parse(read_yaml(location), location)


def flattened(tree: dict[str, Any]) -> dict[str, Any]:
    """Nested settings under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in flattened(value).items()}
        else:
            flat[key] = value
    return flat
