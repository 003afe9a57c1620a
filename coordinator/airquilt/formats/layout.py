"""A layout says how a table is to be read. It is data: publishers' are in `layouts/`, and operators save their own."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import msgspec
from msgspec import Meta, Struct

from airquilt.core.questions import Question, Refusal
from airquilt.formats.aliases import words
from airquilt_agent.protocol.errors import InputError

MAX_PERIOD_S = 366 * 86_400
MAX_LAYOUT_BYTES = 1_000_000
NO_PUBLISHER = "none"

Facts = dict[str, str]  # What is known of a file, a column or a row, such as its `station` or `unit`.

_PLACEHOLDER = re.compile(r"\{(\w+)(?::(\d|lower))?\}")


class ImportOptions(TypedDict, total=False):
    """The parts of a layout that settle what a file leaves open."""

    station: str | None
    quantity: str | None
    timezone: str | None
    units: Mapping[str, str]
    columns: Mapping[str, str]
    invalid: Sequence[str]
    period_s: float | None
    dates: str | None
    decimal: str | None
    stamps: str | None
    short_rows: str | None
    encoding: str | None


class Rule(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Where each fact in `when` matches its pattern, the named groups and `set` become facts."""

    when: dict[str, str] = {}
    set: dict[str, str] = {}

    def apply(self, facts: Facts) -> None:
        found: Facts = {}
        for fact, pattern in self.when.items():
            if not (match := re.fullmatch(pattern, facts.get(fact, ""), re.IGNORECASE)):
                return
            found |= {name: text for name, text in match.groupdict().items() if text is not None}
        facts |= found

        def filled(placeholder: re.Match[str]) -> str:
            text, form = facts.get(placeholder[1], ""), placeholder[2]
            return text.lower() if form == "lower" else text.zfill(int(form or 0))

        facts |= {fact: _PLACEHOLDER.sub(filled, text).strip() for fact, text in self.set.items()}


class Layout(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`docs/layouts.md` describes each field."""

    publisher: str | None = None  # The layout that this one builds on.
    title: str | None = None
    headings: list[str] = []
    text: str | None = None
    fallback: bool = False
    refusal: str | None = None
    exported: bool = False

    station: str | None = None
    quantity: str | None = None
    timezone: str | None = None
    period_s: Annotated[float, Meta(ge=0, le=MAX_PERIOD_S)] | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
    stamps: Literal["start", "end", "hour ending"] | None = None
    short_rows: Literal["keep", "skip"] | None = None
    encoding: str | None = None
    invalid: list[str] = []
    invalid_cells: str | None = None
    under: list[str] = []
    columns: dict[str, str] = {}
    units: dict[str, str] = {}
    codes: dict[str, str] = {}
    missing: dict[str, list[float]] = {}
    roles: dict[str, str] = {}
    titles: dict[str, str] = {}
    facts: Facts = {}
    rules: list[Rule] = []

    def over(self, base: "Layout") -> "Layout":
        """Both as one. Tables and lists are joined, and otherwise this layout wins."""
        fields: dict[str, Any] = msgspec.structs.asdict(base)
        for name, value in msgspec.structs.asdict(self).items():
            if isinstance(value, dict):  # Its own come first, so that they take their columns first.
                fields[name] = value | {key: old for key, old in fields[name].items() if key not in value}
            elif isinstance(value, list):
                fields[name] = fields[name] + value
            elif value is not None and value is not False:
                fields[name] = value
        return Layout(**fields)

    def derive(self, facts: Facts) -> Facts:
        """These facts, and what the layout concludes from them."""
        facts = self.facts | facts
        for rule in self.rules:
            rule.apply(facts)
        return facts

    def as_toml(self) -> str:
        return msgspec.toml.encode(self).decode()


def from_options(options: Mapping[str, Any]) -> Layout:
    given = {
        name: dict(value) if isinstance(value, Mapping) else value
        for name, value in options.items()
        if value is not None and value != ""
    }
    try:
        return msgspec.convert(given, Layout)
    except msgspec.ValidationError as error:
        if not (found := re.search(r"`\$\.(\w+)", str(error))):
            raise TypeError(error) from None
        hint = "in seconds, from 0 up to a year" if found[1] == "period_s" else "with a value that it allows"
        raise Refusal(Question(f"{given[found[1]]!r} cannot be used", found[1], hint)) from None


def read_layout(path: str | PathLike[str]) -> Layout:
    try:
        with Path(path).open("rb") as file:
            layout = msgspec.toml.decode(file.read(MAX_LAYOUT_BYTES), type=Layout)
        patterns = [text for rule in layout.rules for text in rule.when.values()]
        for pattern in (layout.invalid_cells or "", *patterns):
            re.compile(pattern)
        return layout
    except re.error as error:
        raise InputError(
            f"in {Path(path).name}, {error.pattern!r} is not a pattern: {error}; correct it"
        ) from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{Path(path).name} is not a layout: {error}; correct it, or save it again"
        ) from None


@cache
def declared() -> dict[str, Layout]:
    """The layouts that come with airquilt, by name."""
    files = sorted((resources.files(__package__) / "layouts").iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".toml"): msgspec.toml.decode(file.read_bytes(), type=Layout) for file in files
    }


def _fits(layout: Layout, headings: set[str], text: str) -> bool:
    return (
        bool(layout.headings or layout.text)
        and all(any(re.fullmatch(sign, heading) for heading in headings) for sign in layout.headings)
        and bool(re.search(layout.text or "", unicodedata.normalize("NFC", text)))
    )


def _with_its_bases(name: str) -> Layout:
    if name not in declared():
        raise InputError(
            f"no publisher is called {name!r}; use {NO_PUBLISHER} or one of {', '.join(declared())}"
        )
    layout = declared()[name]
    return layout if name == "any" else layout.over(_with_its_bases(layout.publisher or "any"))


def publisher_of(given: Layout, headings: list[str], text: str) -> Layout:
    """The layout that the operator's builds on: the one that it names, or else the one whose signs the table shows."""
    if given.publisher:
        return _with_its_bases("any" if given.publisher == NO_PUBLISHER else given.publisher)
    spelt = set(map(words, headings))
    fitting = {name: layout for name, layout in declared().items() if _fits(layout, spelt, text)}
    rank = {name: (not layout.fallback, len(layout.headings)) for name, layout in fitting.items()}
    return _with_its_bases(max(rank, key=rank.__getitem__, default="any"))
