from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from recombine.core.cache import cached_records


def test_two_runs_that_want_the_same_rows_share_the_work(tmp_path, monkeypatch):
    monkeypatch.setenv("RECOMBINE_CACHE", str(tmp_path))
    keys, computed, both_at_work = [bytes([number]) for number in range(4)], [], Barrier(2, timeout=60)

    def compute(missing):
        both_at_work.wait()
        computed.append(missing)
        return [b"of " + keys[position] for position in missing]

    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda _: cached_records(keys, compute, at_once=2), range(2)))
    assert found == [[b"of " + key for key in keys]] * 2
    assert sorted(computed) == [[0, 1], [2, 3]]
