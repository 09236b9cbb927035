import copy

import pytest
import torch
from torch import nn

from recombine.training.machine import Machine


@pytest.mark.parametrize("channels", [3, 7, 12, 16])
def test_a_narrow_strided_shortcut_keeps_its_gradients_in_channels_last_layout(channels):
    torch.manual_seed(0)
    machine, plain = Machine(torch.device("cpu")), nn.Conv2d(channels, 8, 1, stride=2)
    placed = machine.place(machine.place(copy.deepcopy(plain)))
    images = torch.randn(32, channels, 15, 16)
    plain(images).square().mean().backward()
    placed(images.contiguous(memory_format=torch.channels_last)).square().mean().backward()
    torch.testing.assert_close(placed.weight.grad, plain.weight.grad)
