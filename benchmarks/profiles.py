"""Where a training step's time goes, by kind of operation."""

import re
import time
from collections import Counter

KINDS = {
    "products": r"convolution|mm$",
    "sparse sums": r"embedding_bag|_Product",
    "norms": r"batch_norm",
    "optimizer": r"Optimizer|_fused_|_foreach_",
    "other operations": r"^aten::",
}


def shares(work):
    """Each kind's share of the work's time. What no operation claims is Python's and autograd's own."""
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        began = time.perf_counter()
        work()
        microseconds = 1e6 * (time.perf_counter() - began)
    spent = Counter(dict.fromkeys(KINDS, 0))
    for event in profile.key_averages():
        if kind := next((kind for kind, names in KINDS.items() if re.search(names, event.key)), None):
            spent[kind] += event.self_cpu_time_total / microseconds
    return {**spent, "Python": 1 - spent.total()}
