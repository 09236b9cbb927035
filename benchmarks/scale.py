"""How time and memory grow with the rows, and what a study of 5,000 runs costs to manage."""

import itertools
import os
import shutil
import subprocess
import time
import zipfile
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import psutil

from benchmarks.commands import RECOMBINE

GCN = ["--targets", "HIV_active", "--backbone", "gcn"]


def lines(options):
    yield "growth, images", partial(images, options.scratch)
    yield "growth, molecules", partial(molecules, options.data / "molecules/HIV.csv", options.scratch)
    yield "memory of predict", partial(predicting, options.data / "molecules/HIV.csv", options.scratch)
    yield "memory of MPI3D", partial(mpi3d, options.scratch)
    yield "memory of 3D Shapes", partial(shapes3d, options.scratch)
    yield "growth, audit", partial(auditing, options.scratch)
    yield "a study of 5,000 runs", partial(study, options.scratch)


def watch(*words):
    """A command's CPU seconds, and the peak private memory of it and its children. Mapped files do not count."""
    began, peak = _cpu_of_children(), 0
    process = psutil.Popen(
        [RECOMBINE, *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            uses = [member.memory_info() for member in (process, *process.children(recursive=True))]
            peak = max(peak, sum(use.rss - use.shared for use in uses))
        time.sleep(0.1)
    if process.returncode:
        return f"failed with {process.returncode}"
    return f"{_cpu_of_children() - began:.1f} s, {peak / 2**20:,.0f} MB"


def _cpu_of_children():
    return os.times().children_user + os.times().children_system


def images(scratch):
    """Rendering, one epoch, scoring and the page."""
    flags = ["--model", "monolithic", "--backbone", "cnn4", "--width", 8, "--image-size", 32, "--epochs", 1]
    return "; ".join(
        f"{rows:,} rows: "
        + watch("train", "sprites", "--max-rows", rows, *flags, "--out", scratch / f"i{rows}")
        for rows in (46_000, 460_000)
    )


def auditing(scratch):
    """An orthotopic split of 12 factors with 10 levels each."""
    found = []
    for rows in (100_000, 1_000_000):
        table, split = scratch / f"factors{rows}.csv", scratch / f"split{rows}.csv"
        pd.DataFrame(np.random.default_rng(0).integers(10, size=(rows, 12))).add_prefix("f").to_csv(
            table, index=False
        )
        watch("split", table, "--out", split)
        found.append(f"{rows:,} rows: {watch('audit', table, '--split', split)}")
    return "; ".join(found)


def repeated(table, rows, scratch):
    """The table's molecules over and over. They are parsed anew each time, but are no more varied."""
    header, *body = table.read_text().splitlines()
    path = scratch / f"{rows}.csv"
    path.write_text("\n".join([header, *(body[row % len(body)] for row in range(rows))]))
    return path


def molecules(table, scratch):
    """Featurizing, the scaffold split, one epoch, scoring and the page."""
    flags = [*GCN, "--width", 32, "--depth", 2, "--batch-size", 256, "--epochs", 1]
    return "; ".join(
        f"{rows:,} rows: "
        + watch("train", repeated(table, rows, scratch), *flags, "--out", scratch / f"m{rows}")
        for rows in (40_000, 400_000)
    )


def predicting(table, scratch):
    watch("train", repeated(table, 2000, scratch), *GCN, "--steps", 5, "--out", scratch / "p")
    return "; ".join(
        f"{rows:,} rows: "
        + watch("predict", scratch / "p", repeated(table, rows, scratch), "--out", scratch / "p.csv")
        for rows in (20_000, 200_000)
    )


def mpi3d(scratch):
    """A stand-in of the official size and layout, 12.7 GB unpacked, with one block of images over and over."""
    path, block = scratch / "mpi3d.npz", _stripes(1600)
    header = {"descr": "|u1", "fortran_order": False, "shape": (1_036_800, 64, 64, 3)}
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("images.npy", "w", force_zip64=True) as file,
    ):
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(1_036_800 // len(block)):
            file.write(block.data)
    return _fetch_and_train("mpi3d-toy", path, scratch)


def shapes3d(scratch):
    """The same for 3D Shapes, whose chunks each hold a few pixels of 15,000 images."""
    path, sizes = scratch / "3dshapes.h5", (10, 10, 10, 8, 4, 15)
    with h5py.File(path, "w") as file:
        file["labels"] = np.indices(sizes).reshape(6, -1).T.astype(float)
        images = file.create_dataset(
            "images", (480_000, 64, 64, 3), "u1", chunks=(15_000, 4, 4, 1), compression=1
        )
        chunk = zlib.compress(np.ascontiguousarray(_stripes(15_000)[:, :4, :4, :1]), 1)
        for corner in itertools.product(
            range(0, 480_000, 15_000), range(0, 64, 4), range(0, 64, 4), range(3)
        ):
            images.id.write_direct_chunk(corner, chunk)
    return _fetch_and_train("3dshapes", path, scratch)


def _stripes(count):
    return np.broadcast_to(np.arange(count).astype(np.uint8)[:, None, None, None], (count, 64, 64, 3)).copy()


def _fetch_and_train(name, path, scratch):
    """A short run, which still scores every test row."""
    fetching = watch("data", "fetch", name, "--from", path)
    training = watch(
        "train", name, "--backbone", "cnn4", "--width", 4, "--steps", 100, "--out", scratch / name
    )
    shutil.rmtree(Path(os.environ["RECOMBINE_CACHE"]), ignore_errors=True)
    return f"converted in {fetching}; trained in {training}"


def study(scratch):
    """One run is trained. The others are copies of its files, under their own settings and names."""
    import recombine
    from recombine.core.settings import Settings
    from recombine.core.settings.layers import write_config
    from recombine.studies.grid import read_study
    from recombine.studies.tasks import Planner

    path, folder = scratch / "study.toml", scratch / "study"
    path.write_text(
        'data = "sprites"\nbackbone = "mlp"\nimage_size = 16\nmax_rows = 500\nsteps = 5\n[grid]\n'
        f"lr = {[k / 1000 for k in range(1, 26)]}\nwidth = {list(range(8, 48))}\nseed = {list(range(5))}\n"
    )
    began, plan = time.perf_counter(), Planner(folder)
    tasks = [plan(given) for given in read_study(path, {}, False).listing()]
    planning = time.perf_counter() - began
    template = recombine.train(out=scratch / "template", **tasks[0].settings | {"page": False}).folder
    for task in tasks:
        shutil.copytree(template, task.folder, copy_function=os.link)
        write_config(task.folder / "config.toml", Settings.parse(task.settings).identity())
    first, again, page = (
        watch(*words) for words in [["sweep", path, "--out", folder]] * 2 + [["report", folder]]
    )
    size = (folder / "report.html").stat().st_size / 1e6
    return f"planned in {planning:.1f} s; summed up in {first}; relaunched in {again}; page in {page}, {size:.1f} MB"
