import logging

import pytest

from recombine.core import progress


@pytest.mark.parametrize("pause", [25, 40, 200])
def test_the_time_left_spreads_a_pause_over_the_steps_before_it(pause, monkeypatch, caplog):
    now = 0
    monkeypatch.setattr(progress, "monotonic", lambda: now)
    with caplog.at_level(logging.INFO, "recombine"), progress.Bar("training", 1000) as bar:
        for step in range(1, 102):
            now = step + pause * (step > 100)
            bar.advance(step)
    title, percent, seconds = caplog.records[-1].args
    assert (title, round(percent)) == ("training", 10)
    assert seconds == pytest.approx(899 * now / 101, rel=0.02)
