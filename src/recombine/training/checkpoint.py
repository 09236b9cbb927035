"""Everything that a run needs to continue, in one safetensors file; and stopping at a safe moment."""

import json
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from recombine.errors import InputError, Interrupted
from recombine.files import FORMAT, atomic, check_format


def save_state(path: Path, state: dict[str, Any]) -> None:
    """Store a tree of JSON values and tensors."""
    tensors: dict[str, Tensor] = {}

    def set_aside(tensor: Tensor) -> dict[str, str]:
        name = str(len(tensors))
        tensors[name] = tensor.detach().cpu().contiguous().clone()
        return {"$tensor": name}

    tree = json.dumps({"format": FORMAT, **state}, default=set_aside)
    with atomic(path, durable=True) as draft:
        draft.write_bytes(save(tensors, {"state": tree}))


def load_state(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as stored:
            state = json.loads(
                stored.metadata()["state"],
                object_hook=lambda node: (
                    stored.get_tensor(node["$tensor"]).clone() if "$tensor" in node else node
                ),
            )
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged ({error}). Delete it to train this run from its start."
        ) from error
    check_format(path, state.pop("format", None))
    return state


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM, so that the loop can save between two steps. A second Ctrl-C stops at once."""
    received: list[int] = []

    def receive(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise Interrupted(number)
        received.append(number)

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, receive) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        raise Interrupted(received[0])
