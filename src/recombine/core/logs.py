"""Warnings from other processes, and warnings that many runs share."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from recombine.core.errors import log

# What a function returned, and the warnings that it gave.
Warned = tuple[Any, list[str]]


def keeping_warnings(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Warned:
    """For a worker, whose log nobody reads. The process that waits for it calls `relay`."""
    kept: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            kept.append(record.getMessage())
        return record.levelno < logging.WARNING

    with _filtered(keep):
        return function(*arguments, **keywords), kept


def relay(warned: Warned) -> Any:
    result, warnings = warned
    for warning in warnings:
        log.warning(warning)
    return result


@contextmanager
def each_warning_once() -> Iterator[None]:
    given: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in given
        if record.levelno >= logging.WARNING:
            given.add(record.getMessage())
        return new

    with _filtered(is_new):
        yield


def silence() -> AbstractContextManager[None]:
    return _filtered(lambda record: False)


@contextmanager
def _filtered(passes: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    log.addFilter(passes)
    try:
        yield
    finally:
        log.removeFilter(passes)
