"""The speed table: each line times recombine and a baseline in turn, several times, and prints their ratio.

Each side lives in a process of its own, so that neither profits from the other's settings.
"""

import argparse
import os
import platform
import statistics
import tempfile
from functools import partial
from itertools import chain
from pathlib import Path

from benchmarks import commands, encoding, growth, scale, steps, waiting
from benchmarks.sides import Sides


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run the lines whose names hold one of these words")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the folder of public data")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto", help="ours; the baselines keep PyTorch's float32")
    parser.add_argument("--chemprop", metavar="PROGRAM", help="the chemprop command, to time its predict")
    parser.add_argument(
        "--before", type=Path, help="a checkout of an earlier release, to time its whole commands too"
    )
    options = parser.parse_args()

    def wanted(name):
        return not options.only or any(word in name for word in options.only)

    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        os.environ["RECOMBINE_CACHE"] = f"{scratch}/cache"
        sides = Sides()
        rate = _matrix_rate(sides, options)
        print("| Work | Ours, s | Baseline, s | Ratio (range) | Of the matrix rate | Our profile |")
        print("|---|---:|---:|---:|---:|---|")
        for name, trials, *setups in chain(
            steps.lines(options), encoding.lines(options), commands.lines(options)
        ):
            if wanted(name):
                seconds, flops = sides.race(setups, trials)
                # On a GPU, the processor's time in an operation says nothing of the operation's own.
                profile = sides.profile() if flops and options.device == "cpu" else {}
                print(_row(name, seconds, flops, rate, profile), flush=True)
        for name, measure in chain(waiting.lines(options), growth.lines(options), scale.lines(options)):
            if wanted(name):
                print(f"\n{name}: {measure()}", flush=True)


def _matrix_rate(sides, options):
    """Operations a second, in the precision that we train in."""
    from recombine.core.settings import FitSettings
    from recombine.models.runtime.runtime import Runtime

    runtime = Runtime.choose(FitSettings(device=options.device, precision=options.precision))
    precision = "bfloat16" if runtime.bfloat16 else "float32"
    (seconds,), flops = sides.race([partial(steps.matrix_product, options.device, precision)], 9)
    rate = flops / min(seconds)
    print(
        f"{platform.platform()}, {os.cpu_count()} cores, {options.device}: {rate / 1e9:.0f} GFLOP/s in {precision}\n"
    )
    return rate


def _row(name, seconds, flops, rate, profile):
    ours, *plain = (statistics.median(side) for side in seconds)
    cells = [name, f"{ours:.3g}", "", "", f"{flops / ours / rate:.0%}" if flops else ""]
    if plain:
        ratios = [theirs / mine for mine, theirs in zip(*seconds, strict=True)]
        cells[2:4] = (
            f"{plain[0]:.3g}",
            f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})",
        )
    cells.append(", ".join(f"{kind} {share:.0%}" for kind, share in profile.items() if share >= 0.005))
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    main()
