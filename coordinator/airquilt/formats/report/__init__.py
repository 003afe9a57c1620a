"""Writes a report as one HTML file, with its style and drawings inside and no script."""

from dataclasses import dataclass, field
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


class Cell(NamedTuple):
    """`tone` is a verdict, which colours the cell and marks it with a sign for print without colour."""

    text: str
    tone: str = ""
    aside: str = ""


class Listing(NamedTuple):
    """A table. Its first `text_columns` are words, and the rest are numbers."""

    title: str
    headings: list[str]
    rows: list[list[str | Cell]]
    note: str = ""
    text_columns: int = 1


class Drawing(NamedTuple):
    """`share` is how much of the page's width it takes: full, half or third."""

    title: str
    svg: Markup
    caption: str = ""
    share: str = "full"


@dataclass
class Section:
    title: str
    paragraphs: list[str] = field(default_factory=list)
    drawings: list[Drawing] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    about: str = ""


class Finding(NamedTuple):
    """A sentence that can stand alone, and those that back it."""

    claim: str
    detail: str = ""


class Document(NamedTuple):
    title: str
    subtitle: str
    findings: list[Finding]
    caution: str
    overview: Listing | None
    sections: list[Section]
    footer: str


def render(document: Document) -> str:
    pages = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return pages.get_template("report.html").render(document._asdict())
