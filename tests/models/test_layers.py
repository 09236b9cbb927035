import pytest
import torch

from recombine.models import layers
from recombine.models.layers import Dropout


@pytest.mark.parametrize("rows", [20_001, 300_000])
@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_of_every_column_and_keeps_the_mean(rate, rows):
    torch.manual_seed(0)
    dropped = Dropout(rate)(torch.ones(rows, 8))
    torch.testing.assert_close((dropped == 0).float().mean(0), torch.full([8], rate), atol=0.015, rtol=0)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)
    assert Dropout(rate).eval()(torch.ones(3)).tolist() == [1, 1, 1]


def test_a_value_is_dropped_independently_from_step_to_step():
    torch.manual_seed(0)
    kept = torch.stack([Dropout(0.5)(torch.ones(2000)) for _ in range(50)])
    assert (kept.corrcoef() - torch.eye(50)).abs().max() < 0.12


def test_the_random_state_alone_decides_a_mask():
    def mask():
        torch.manual_seed(3)
        return Dropout(0.3)(torch.ones(100, 8))

    first = mask()
    layers._long_mask.cache_clear()  # as in a process that resumes the run
    assert torch.equal(first, mask())


def test_dropout_trains_after_it_has_sampled_in_inference_mode():
    with torch.inference_mode():
        Dropout(0.37)(torch.ones(50))
    dropped = Dropout(0.37)(values := torch.ones(50, requires_grad=True))
    dropped.sum().backward()
    assert torch.equal(values.grad, dropped)
