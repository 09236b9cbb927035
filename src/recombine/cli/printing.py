"""Results as plain text."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recombine.studies.sweep import Study

PART_NAMES = {"valid": "valid", "valid_ood": "valid-ood", "test": "test"}


def print_study(study: "Study") -> None:
    """The table and the answer; exit 1 if any run failed."""
    print(f"{study}\n\nPage: {study.folder / 'report.html'}")
    errors = study.results["error"][study.results["status"] != "done"]
    if len(errors):
        print(
            f"{len(errors):,} of {len(study.results):,} runs failed. The first: {errors.iloc[0]}",
            file=sys.stderr,
        )
        sys.exit(1)


def measures_table(parts: dict[str, Any]) -> str:
    """A line for each measure, a column for each part."""
    columns = {
        title: _flat(parts[part]) for part, title in PART_NAMES.items() if parts.get(part, {}).get("rows")
    }
    names = list(dict.fromkeys(name for measures in columns.values() for name in measures))
    width = max(map(len, names), default=0)
    lines = [" " * width + "".join(f"{title:>12}" for title in columns)]
    for name in names:
        lines.append(f"{name:<{width}}" + "".join(f"{_number(m.get(name)):>12}" for m in columns.values()))
    return "\n".join(lines)


def _flat(measures: dict[str, Any]) -> dict[str, Any]:
    plain = {name: value for name, value in measures.items() if not isinstance(value, dict)}
    return plain | {f"accuracy: {target}": share for target, share in measures.get("accuracy", {}).items()}


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:#.4g}"
