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


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (5, 4), (16, 16)])
def test_patches_in_bfloat16_give_a_strided_convolution_and_its_second_derivative(shape):
    torch.manual_seed(0)
    layer = Convolution(3, 5, 3, 2, 1)
    # Small integers, which bfloat16 holds exactly.
    layer.weight.data = torch.randint(-1, 2, layer.weight.shape).float()
    maps = torch.randint(-1, 2, (2, 3, *shape)).float().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        fast = layer(maps.bfloat16())
    plain = functional.conv2d(maps, layer.weight, None, 2, 1)
    weights, found = torch.randint(-1, 2, plain.shape), []
    for output in (fast.float(), plain):
        first = torch.autograd.grad((output * weights).sum(), [maps, layer.weight], create_graph=True)
        found.append([output, *first, *torch.autograd.grad((first[0] * maps).sum(), layer.weight)])
    torch.testing.assert_close(*found)
