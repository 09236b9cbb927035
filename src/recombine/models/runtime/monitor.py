"""Showing a run's progress: a bar with the time left, and TensorBoard logs on request."""

import logging
from multiprocessing import parent_process
from pathlib import Path
from time import monotonic
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from recombine.core.errors import import_extra, log
from recombine.scoring.measures import headline

SECONDS_BETWEEN_LINES = 20


class Monitor:
    """Silent unless the `recombine` logger shows INFO. Off a terminal or in a worker, it is a line now and then."""

    def __init__(self, title: str, steps: int, done: int, logs: Path | None) -> None:
        console = Console(stderr=True)
        self.title, self.logs, self.spoke = title, logs, monotonic()
        self.bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            disable=not (console.is_terminal and log.isEnabledFor(logging.INFO) and parent_process() is None),
        )
        self.task = self.bar.add_task(title, total=steps, completed=done)
        self.writer: Any = None

    def __enter__(self) -> "Monitor":
        if self.logs:
            import_extra("tensorboard", "tensorboard")
            from torch.utils.tensorboard import SummaryWriter

            self.writer = SummaryWriter(self.logs, purge_step=int(self.bar.tasks[0].completed) + 1)
        if not self.bar.disable:
            self.bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self.bar.disable:
            self.bar.stop()
        if self.writer:
            self.writer.close()

    def advance(self, step: int) -> None:
        self.bar.update(self.task, completed=step)
        self._speak()

    def add(self, count: int) -> None:
        self.bar.advance(self.task, count)
        self._speak()

    def _speak(self) -> None:
        task = self.bar.tasks[0]
        if self.bar.disable and monotonic() - self.spoke > SECONDS_BETWEEN_LINES and task.time_remaining:
            self.spoke = monotonic()
            log.info("%s: %.0f%%, %.0f s left", task.description, task.percentage, task.time_remaining)

    def record(self, line: dict[str, Any]) -> None:
        valid = line.get("valid", {})
        score = f", valid {headline(valid)} {valid[headline(valid)]:.3g}" if valid else ""
        self.bar.update(self.task, description=f"{self.title}, loss {line['loss']:.3g}{score}")
        if self.writer:
            curves = {f"valid/{name}": value for name, value in valid.items() if isinstance(value, float)}
            for name, value in (curves | {f"loss/{line['phase']}": line["loss"]}).items():
                self.writer.add_scalar(name, value, line["step"])
