"""Pretrained models of `transformers`, whatever they read: choosing, recording and loading one."""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NotRequired, TypedDict

import torch
from torch import Tensor

from recombine.core.errors import InputError, error_context
from recombine.core.files import digest
from recombine.features.hub import (
    CONFIG,
    NOTHING,
    PROCESSOR,
    TOKENIZER,
    WEIGHTS,
    Preprocessing,
    missing_weights,
    snapshot,
)

DEFAULT_ENCODER = "facebook/dinov2-small"
NO_ENCODER = "none"
# Parts of a network that its hidden states do not pass through, and that a fine-tuned one may lack.
_UNUSED = ("pooler", "mask_token")


class EncoderRecord(TypedDict):
    """What a run stores in place of the encoder's weights. A folder has no revision.

    `preprocessing` holds the contents of the processor's files, by their names. Runs of format 1 lack it.
    `vocabulary` is a hash of the tokenizer's files.
    """

    name: str
    revision: str | None
    sha256: str
    preprocessing: NotRequired[dict[str, Any]]
    vocabulary: NotRequired[str]


def resolve_encoder(
    setting: str | None, default: str = DEFAULT_ENCODER, beside: Preprocessing = PROCESSOR
) -> str:
    """The `encoder` setting as a value that can mean only one encoder: none, NAME@COMMIT or FOLDER@DIGEST.

    Resolving that value gives it back, or refuses if the folder has changed since.
    """
    found = _find(setting, default, beside)
    return NO_ENCODER if found is None else f"{found[0]}@{found[1] or _folder_digest(found[2])}"


def choose_encoder(
    setting: str | None, default: str = DEFAULT_ENCODER, beside: Preprocessing = PROCESSOR
) -> EncoderRecord | None:
    """The record of the encoder that the setting asks for, resolved or not."""
    if (found := _find(setting, default, beside)) is None:
        return None
    name, revision, folder = found
    with error_context(f"The preprocessing files of the encoder {name} are damaged"):
        files = {
            file: json.loads((folder / file).read_bytes(), object_hook=_without_derived)
            for file in beside.settings
            if (folder / file).exists()
        }
    record = EncoderRecord(name=name, revision=revision, sha256=_weights_hash(folder), preprocessing=files)
    if beside.vocabulary:
        record["vocabulary"] = digest(*_contents(folder, beside.vocabulary))
    return record


def recorded_folder(record: EncoderRecord) -> Path:
    """Where the very weights that a run was trained on are."""
    name, revision = record["name"], record["revision"]
    beside = TOKENIZER if "vocabulary" in record else NOTHING
    folder = _checked(snapshot(name, revision, beside) if revision else Path(name), name)
    if beside.vocabulary and digest(*_contents(folder, beside.vocabulary)) != record["vocabulary"]:
        raise InputError(
            f"The encoder {name} has another tokenizer than this run was trained with. Put that back, or train again."
        )
    if _weights_hash(folder) != record["sha256"]:
        raise InputError(
            f"The encoder {name} has other weights than those that this run was trained on, whose "
            f"SHA-256 begins {record['sha256'][:12]}. Put those back, or train again."
        )
    return folder


def load_network(record: EncoderRecord, tower: str) -> Any:
    """The frozen network in float32. Of one that reads several things, as CLIP does, only the part `tower`.

    Of one that also writes, as Whisper and T5 do, only the encoder.
    """
    from transformers import AutoModel

    folder, name = recorded_folder(record), record["name"]
    with refusing(f"The encoder {name} cannot be loaded"):
        network, report = AutoModel.from_pretrained(
            folder,
            use_safetensors=True,
            trust_remote_code=False,
            ignore_mismatched_sizes=True,  # they are named below
            output_loading_info=True,
        )
    tower = "encoder" if hasattr(network, "decoder") else tower
    prefix = f"{tower}." if hasattr(network, tower) else ""
    mismatched = [key if isinstance(key, str) else key[0] for key in report["mismatched_keys"]]
    for key in sorted([*report["missing_keys"], *mismatched]):
        if key.startswith(prefix) and not any(part in key for part in _UNUSED):
            raise InputError(
                f"The weights of the encoder {name} do not fit its {CONFIG}: {key} is missing, or of another shape."
            )
    return getattr(network, tower, network).float().eval().requires_grad_(False)


def _without_derived(settings: dict[str, Any]) -> dict[str, Any]:
    """Whisper's file also lists its 16,000 filter weights, which the processor works out anew."""
    return {name: value for name, value in settings.items() if name != "mel_filters"}


def load_processor(record: EncoderRecord, processor_class: Any) -> Any:
    """The library's processor, by the record's settings. What they leave out is the architecture's default."""
    with TemporaryDirectory() as folder, _quiet():
        shutil.copy(recorded_folder(record) / CONFIG, folder)
        for file in PROCESSOR.settings:
            Path(folder, file).write_text(json.dumps(record["preprocessing"].get(file, {})))
        return processor_class.from_pretrained(folder, trust_remote_code=False)


def features_key(record: EncoderRecord, *more: object) -> str:
    """Changes whenever what the encoder makes of an input would."""
    architecture = (recorded_folder(record) / CONFIG).read_bytes()
    return digest(record["sha256"], architecture, *more)


@torch.no_grad()
def try_twice(features: Callable[[], dict[str, Tensor]], complaint: str) -> None:
    with refusing(complaint):
        first, second = (torch.cat(list(features().values()), 1) for _ in range(2))
        if not first.isfinite().all():
            raise ValueError("its features are not finite")
        if not torch.allclose(first, second, rtol=1e-3, atol=1e-4):
            raise ValueError("it gives other features each time")


@contextmanager
def refusing(complaint: str) -> Iterator[None]:
    """For a call into `transformers`, where each architecture and each damaged file fails in its own way."""
    try:
        with _quiet() if "transformers" in sys.modules else nullcontext():
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:300] or type(error).__name__
        raise InputError(f"{complaint}: {reason.rstrip('.')}. Name another with --encoder.") from error


@contextmanager
def _quiet() -> Iterator[None]:
    """The library reports, at length, each weight of a classifier's head that an encoder has no use for."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _find(setting: str | None, default: str, beside: Preprocessing) -> tuple[str, str | None, Path] | None:
    """The name, the revision and the folder of the encoder, if one is asked for."""
    setting = setting or os.environ.get("RECOMBINE_ENCODER") or default
    if setting == NO_ENCODER:
        return None
    name, pin = (setting, "") if Path(setting).is_dir() or "@" not in setting else setting.rsplit("@", 1)
    if Path(name).is_dir() or Path(name).is_absolute():
        folder = _checked(Path(name).resolve(), name)
        if pin and pin != _folder_digest(folder):
            raise InputError(
                f"The encoder in {name} has changed since it was chosen as {setting}. "
                f"Put it back, or start a new run with --encoder {name}."
            )
        return str(folder), None, folder
    try:
        folder = snapshot(name, pin or None, beside)
    except InputError as error:
        raise InputError(
            f"{error} Or name a folder with --encoder, or learn without pretrained weights with --encoder none."
        ) from error
    return name, folder.name, _checked(folder, name)


def _checked(folder: Path, name: str) -> Path:
    if not folder.is_dir():
        raise InputError(f"The encoder's folder {name} does not exist. Put the encoder there.")
    if missing := missing_weights(folder):
        raise InputError(
            f"The encoder {name} lacks {missing[0]}. Only weights in safetensors are read; "
            "`save_pretrained` of transformers writes them."
        )
    return folder


def _folder_digest(folder: Path) -> str:
    files = (CONFIG, *PROCESSOR.settings, *TOKENIZER.settings, *TOKENIZER.vocabulary)
    return digest(_weights_hash(folder), *_contents(folder, files))


def _contents(folder: Path, files: tuple[str, ...]) -> list[bytes]:
    return [(folder / file).read_bytes() for file in files if (folder / file).exists()]


def _weights_hash(folder: Path) -> str:
    paths = sorted(folder.resolve().glob(WEIGHTS))
    return _hash_of(tuple((path, path.stat().st_size, path.stat().st_ctime_ns) for path in paths))


@cache
def _hash_of(stamped: tuple[tuple[Path, int, int], ...]) -> str:
    hasher = hashlib.sha256()
    for path, *_ in stamped:
        with path.open("rb") as file:
            while block := file.read(2**22):
                hasher.update(block)
    return hasher.hexdigest()
