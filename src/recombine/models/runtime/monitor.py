"""Showing a network's training: a bar with the latest scores, and TensorBoard logs on request."""

from pathlib import Path
from typing import Any, Self

from recombine.core.errors import import_extra
from recombine.core.progress import Bar
from recombine.scoring.measures import headline


class Monitor(Bar):
    def __init__(self, title: str, steps: int, done: int, logs: Path | None) -> None:
        super().__init__(title, steps, done)
        self.logs, self.first_step = logs, done + 1
        self.writer: Any = None

    def __enter__(self) -> Self:
        if self.logs:
            import_extra("tensorboard", "tensorboard")
            from torch.utils.tensorboard import SummaryWriter

            self.writer = SummaryWriter(self.logs, purge_step=self.first_step)
        return super().__enter__()

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        if self.writer:
            self.writer.close()

    def record(self, line: dict[str, Any]) -> None:
        valid = line.get("valid", {})
        score = f", valid {headline(valid)} {valid[headline(valid)]:.3g}" if valid else ""
        self.progress.update(self.task, description=f"{self.title}, loss {line['loss']:.3g}{score}")
        if self.writer:
            curves = {f"valid/{name}": value for name, value in valid.items() if isinstance(value, float)}
            for name, value in (curves | {f"loss/{line['phase']}": line["loss"]}).items():
                self.writer.add_scalar(name, value, line["step"])
