"""A run's files as the page reads them. One that is not there leaves its part of the page out."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

from recombine.files import read_json
from recombine.page.comparison import Variant


class Stored:
    """The files of one of a variant's runs, by default its first."""

    def __init__(self, variant: Variant, run: int = 0) -> None:
        self.variant = variant
        self.folder = Path(variant.runs[run]["folder"])

    @property
    def name(self) -> str:
        first = self.variant.setting("seed")
        return f"{self.variant.name} (seed {first})" if len(self.variant.runs) > 1 else self.variant.name

    def _document(self, name: str) -> dict[str, Any]:
        return read_json(self.folder / name) if (self.folder / name).exists() else {}

    @cached_property
    def evidence(self) -> dict[str, Any]:
        return self._document("evidence.json")

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return self._document("metrics.json")

    @cached_property
    def split(self) -> dict[str, Any]:
        return self._document("split.json")

    @cached_property
    def inspection(self) -> dict[str, Any]:
        return self._document("inspection.json")

    @cached_property
    def history(self) -> list[dict[str, Any]]:
        """The lines of history.jsonl; of an ensemble, its first member's."""
        path = self.folder / "history.jsonl"
        if not path.exists():
            return []
        # What follows the last line break is empty, or a line that was cut off.
        lines = [json.loads(text) for text in path.read_text(encoding="utf-8").split("\n")[:-1] if text]
        lines = [line for line in lines if "step" in line]
        return [line for line in lines if line.get("member") == lines[0].get("member")]
