"""Timing two pieces of work in turn, each in a process of its own."""

import time

import loky

from benchmarks.profiles import shares

_work = None


def _prepare(setup):
    global _work
    _work = setup()
    return getattr(_work, "flops", None)


def _time():
    began = time.perf_counter()
    _work()
    return time.perf_counter() - began


def _profile():
    return shares(_work)


class Sides:
    def __init__(self):
        self.pools = [
            loky.ProcessPoolExecutor(1, env={"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}) for _ in range(2)
        ]

    def race(self, setups, trials):
        """The seconds of each side's trials, and the floating-point operations of the work, if known."""
        pools = self.pools[: len(setups)]
        flops = [pool.submit(_prepare, setup).result() for pool, setup in zip(pools, setups, strict=True)]
        rounds = [[pool.submit(_time).result() for pool in pools] for _ in range(trials)]
        return list(zip(*rounds, strict=True)), flops[-1]

    def profile(self):
        """Of our side in the last race."""
        return self.pools[0].submit(_profile).result()
