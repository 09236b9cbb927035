"""A program written against a released version must keep working: surface.txt may grow, and never shrinks.

To list what is new: `python -m tests.released.test_surface > tests/released/surface.txt`.
"""

import inspect
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

import recombine
from recombine.cli import COMMANDS
from recombine.settings import Settings


def library():
    for module in (recombine, recombine.analysis, recombine.data, recombine.models):
        for name in module.__all__:
            yield from _described(f"{module.__name__}.{name}", getattr(module, name))


def _described(name, thing):
    yield name
    if inspect.isfunction(thing) or inspect.isfunction(getattr(thing, "__init__", None)):
        for position, parameter in enumerate(inspect.signature(thing).parameters.values()):
            by_position = parameter.kind == parameter.POSITIONAL_OR_KEYWORD
            yield f"{name}({parameter.name})" + f" at {position}" * by_position
    if inspect.isclass(thing):
        for member, value in vars(thing).items():
            if not member.startswith("_"):
                yield from _described(f"{name}.{member}", value if inspect.isfunction(value) else None)


def commands():
    for name in COMMANDS:
        yield from _flags(
            f"recombine {name}", typer.main.get_command(import_module(f"recombine.cli.{name}").app)
        )


def _flags(name, command):
    for parameter in command.params:
        yield from (f"{name} {spelling}" for spelling in (*parameter.opts, *parameter.secondary_opts))
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _flags(f"{name} {word}", subcommand)


def settings():
    for name, field in Settings.model_fields.items():
        yield f"setting {name}"
        yield from (f"setting {name} = {choice}" for choice in choices(field.annotation))


def choices(annotation):
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return [choice for part in get_args(annotation) for choice in choices(part)]


def surface():
    return [*library(), *commands(), *settings()]


def listed():
    return set(Path(__file__).with_name("surface.txt").read_text().splitlines())


def test_nothing_public_has_gone():
    assert listed() - set(surface()) == set()


def test_nothing_became_public_by_accident():
    assert set(surface()) - listed() == set()


if __name__ == "__main__":
    print(*surface(), sep="\n")
