"""How long the rest of a study will take. One model's runs can take a hundred times another's."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from time import monotonic

from recombine.core.files import digest, read_json
from recombine.runs.folder import METRICS
from recombine.studies.tasks import Task

# About what a run takes besides its fit, in seconds.
OVERHEAD = 2


class Clock:
    """A run should take as long as the other seeds and folds of its variant did, or else as the average variant."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.began, self.waiting = monotonic(), Counter(map(_variant, tasks))
        self.took: dict[str, list[float]] = defaultdict(list)

    def seconds_left(self, ended: Task) -> float:
        variant = _variant(ended)
        self.took[variant].append(
            OVERHEAD + (read_json(ended.folder / METRICS)["seconds"] if ended.done else 0)
        )
        self.waiting[variant] -= 1
        means = {name: fmean(seconds) for name, seconds in self.took.items()}
        usual = fmean(means.values())
        work = sum(count * means.get(name, usual) for name, count in self.waiting.items())
        return (monotonic() - self.began) * work / sum(map(sum, self.took.values()))


def _variant(task: Task) -> str:
    return digest(
        {name: value for name, value in task.settings.items() if name not in ("seed", "split_seed", "fold")}
    )
