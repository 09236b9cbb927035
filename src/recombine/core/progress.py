"""A stage's progress, and the time that it has left."""

import logging
import math
from multiprocessing import parent_process
from time import monotonic
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from recombine.core.errors import log

SECONDS_BETWEEN_LINES = 20


class Bar:
    """Silent unless the `recombine` logger shows INFO. Off a terminal or in a worker, it is a line now and then."""

    def __init__(self, title: str, total: int, done: int = 0) -> None:
        console = Console(stderr=True)
        self.title, self.spoke = title, monotonic()
        self.progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            get_time=monotonic,
            # Over the usual last 30 seconds, one long validation would pass for the pace of every step.
            speed_estimate_period=math.inf,
            disable=not (console.is_terminal and log.isEnabledFor(logging.INFO) and parent_process() is None),
        )
        self.task = self.progress.add_task(title, total=total, completed=done)

    def __enter__(self) -> Self:
        if not self.progress.disable:
            self.progress.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self.progress.disable:
            self.progress.stop()

    def advance(self, done: int) -> None:
        self.progress.update(self.task, completed=done)
        self._speak()

    def add(self, count: int) -> None:
        self.progress.advance(self.task, count)
        self._speak()

    def _speak(self) -> None:
        task = self.progress.tasks[0]
        if self.progress.disable and monotonic() - self.spoke > SECONDS_BETWEEN_LINES and task.time_remaining:
            self.spoke = monotonic()
            log.info("%s: %.0f%%, %.0f s left", task.description, task.percentage, task.time_remaining)
