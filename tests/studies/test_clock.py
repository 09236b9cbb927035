from recombine.core.files import write_json
from recombine.studies import clock
from recombine.studies.tasks import Task


def test_the_time_left_follows_each_variants_own_time(tmp_path, monkeypatch):
    now, seconds = [0], {"slow": 100, "quick": 4}
    monkeypatch.setattr(clock, "monotonic", lambda: now[0])
    order = ["slow", "quick", "slow", "quick", "quick", "quick"]
    tasks = [Task({"model": model, "seed": seed}, tmp_path / str(seed)) for seed, model in enumerate(order)]
    timer, left = clock.Clock(tasks), []
    for task in tasks:
        took = seconds[task.settings["model"]]
        write_json(task.folder / "metrics.json", {"seconds": took - clock.OVERHEAD})
        now[0] += took
        left.append(timer.seconds_left(task))
    assert left[1:] == [112, 12, 8, 4, 0]
