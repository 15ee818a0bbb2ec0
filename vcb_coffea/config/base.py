"""The base of every validated section of a file that users type."""

import difflib
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from vcb_coffea.errors import ConfigError
from vcb_coffea.files import Location, read_yaml


def _choices(annotation: Any) -> dict[str, str]:
    """The words that a field allows, by their case-folded form."""
    if get_origin(annotation) is Literal:
        return {word.casefold(): word for word in get_args(annotation) if isinstance(word, str)}
    return {key: word for part in get_args(annotation) for key, word in _choices(part).items()}


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct_keys(value: Any) -> Any:
    if value is None:  # a heading with every line under it commented out
        return {}
    names = [str(key).strip() for key in value] if isinstance(value, dict) else []
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"two names are '{twice}', but for their spaces or quotes")
    return value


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
            folded = str(key).strip().casefold()
            if folded not in names:
                close = difflib.get_close_matches(folded, names, n=1)
                hint = f"did you mean '{close[0]}'?" if close else f"use {', '.join(names)}"
                raise ValueError(f"unknown key '{key}'; {hint}")
            name = names[folded]
            if name in tidy:
                raise ValueError(f"duplicate key '{key}'")
            if isinstance(value, str):
                words = _choices(cls.model_fields[name].annotation)
                value = words.get(value.strip().casefold(), value)
            if isinstance(value, bool) and "bool" not in repr(cls.model_fields[name].annotation):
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
