"""What a page is made of. All text is plain: the template escapes it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Figure:
    picture: str
    description: str
    caption: str = ""
    # Labels with their colours.
    legend: list[tuple[str, str]] = field(default_factory=list)


@dataclass
class Table:
    columns: dict[str, list[str]]
    caption: str = ""
    # So many columns hold words, and stand to the left.
    words: int = 1


@dataclass
class Gallery:
    """Each item has a `picture`, and may have a `row`, its `name` and its wrong `answers`."""

    items: list[dict[str, Any]]
    caption: str
    drawings: bool = False


@dataclass
class Command:
    """A line to paste into a shell."""

    command: str


Block = Figure | Table | Gallery | Command | str


@dataclass
class Section:
    title: str
    blocks: list[Block]
    folded: bool = False


@dataclass
class Chapter:
    """All that the page says about one table and split."""

    title: str
    answer: str
    sections: list[Section]
