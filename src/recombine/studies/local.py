"""Running a study in processes that share out this machine's cores and GPUs."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from multiprocessing.connection import Connection

import loky

from recombine.errors import Interrupted, log
from recombine.jobs.resolve import Resolver
from recombine.process import deferred_signals
from recombine.studies.tasks import Task, execute


class Local:
    """Threads follow from the study's size, not from what is left of it, so a resumed run computes alike."""

    def __init__(
        self, runs: int, workers: int | None, threads: int | None, device: str, resolve: Resolver
    ) -> None:
        from recombine.training.devices import working_devices

        found = working_devices() if device in ("auto", "cuda") else []
        gpus = [str(each) for each in found if device in ("auto", each.type)]
        device = "cpu" if device == "auto" and not gpus else device  # so that no worker tries it again
        accelerated = device != "cpu"
        cores = loky.cpu_count(only_physical_cores=True)
        count = min(runs, workers or len(gpus) or (1 if accelerated else max(cores // (threads or 1), 1)))
        self.threads = threads or int(os.environ.get("OMP_NUM_THREADS") or max(cores // count, 1))
        self.devices = [gpus[index % len(gpus)] if gpus else device for index in range(count)]
        self.resolve = resolve

    def __call__(self, tasks: Sequence[Task]) -> Generator[Task, None, None]:
        if len(self.devices) > 1 and len(tasks) > 1:
            yield from self._in_workers(list(reversed(tasks)))
            return
        for task in tasks:
            execute(task, self.resolve, threads=self.threads)
            yield task

    def _in_workers(self, waiting: list[Task]) -> Iterator[Task]:
        idle = [_Worker(device, self.threads) for device in self.devices[: len(waiting)]]
        busy: dict[Future, tuple[_Worker, Task]] = {}
        with deferred_signals() as signals:
            try:
                while (waiting or busy) and not signals:
                    while idle and waiting:
                        worker, task = idle.pop(), waiting.pop()
                        busy[worker.submit(task)] = worker, task
                    for future in wait(busy, timeout=0.2, return_when=FIRST_COMPLETED).done:
                        worker, task = busy.pop(future)
                        if isinstance(future.exception(), Interrupted):
                            signals.append(signal.SIGTERM)
                        elif future.exception():
                            task.record_failure(
                                "Its process died, perhaps out of memory.", str(future.exception())
                            )
                            worker.close()
                            worker = _Worker(worker.device, self.threads)
                        idle.append(worker)
                        if not signals:
                            yield task
            finally:
                for worker, _ in busy.values():
                    worker.stop()
                for worker in [*idle, *(worker for worker, _ in busy.values())]:
                    worker.close()


class _Worker:
    """A pool of one, so that a process that dies takes only its own run with it."""

    def __init__(self, device: str, threads: int) -> None:
        self.device, self.threads = device, threads
        # loky takes a worker that grows for one that leaks; ours grows by loading torch and the data.
        env = {"OMP_NUM_THREADS": str(threads), "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
        # The worker stops at a word through this, and ends with it. On Windows a signal would kill it unsaved.
        theirs, self.lifeline = multiprocessing.Pipe(duplex=False)
        self.pool = loky.ProcessPoolExecutor(1, initializer=_begin, initargs=(theirs, log.level), env=env)

    def submit(self, task: Task) -> Future:
        settings = task.settings | {"device": self.device}
        return self.pool.submit(execute, Task(settings, task.folder), threads=self.threads)

    def stop(self) -> None:
        """Have the run save and return."""
        self.lifeline.send("stop")

    def close(self) -> None:
        self.pool.shutdown()


def _begin(lifeline: Connection, level: int) -> None:
    def obey() -> None:
        with suppress(EOFError, OSError):
            while lifeline.recv():
                signal.raise_signal(signal.SIGTERM)
        os._exit(1)  # an orphan would keep its run locked against the command that resumes it

    threading.Thread(target=obey, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # between runs, the parent speaks for Ctrl-C
    progress = logging.StreamHandler()
    progress.addFilter(lambda record: record.levelno == logging.INFO)  # the parent has given the warnings
    log.addHandler(progress)
    log.setLevel(level)
