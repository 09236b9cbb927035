import pytest
import torch
from torch.nn import functional

from recombine.models.convolution import Convolution


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (2, 3), (5, 4)])
@pytest.mark.parametrize(("kernel", "stride"), [(1, 1), (1, 2), (3, 1), (3, 2)])
def test_results_and_gradients_are_those_of_a_plain_convolution(kernel, stride, shape, layout):
    torch.manual_seed(0)
    layer = Convolution(3, 5, kernel, stride, kernel // 2).double().to(memory_format=layout)
    maps = torch.randn(2, 3, *shape).double().contiguous(memory_format=layout).requires_grad_()
    fast, plain = layer(maps), functional.conv2d(maps, layer.weight, None, stride, kernel // 2)
    torch.testing.assert_close(fast, plain)
    gradients = (torch.autograd.grad(y.sin().sum(), [maps, layer.weight]) for y in (fast, plain))
    torch.testing.assert_close(*gradients)
