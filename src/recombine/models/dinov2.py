"""DINOv2 (Oquab et al. 2024), frozen: the default image encoder, with the results that `transformers` gives.

It is written out because it then starts seconds sooner and runs faster on a CPU: each norm's scale and each
layer scale is folded into the product beside it, and queries, keys and values are one product.
"""

import math
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recombine.models.packed import PackedLinear
from recombine.models.weights import Weights

PLAIN = {
    "model_type": "dinov2",
    "hidden_act": "gelu",
    "use_swiglu_ffn": False,
    "qkv_bias": True,
    "num_channels": 3,
}
# Up to here, plain products are faster on a CPU than PyTorch's fused attention, and their scores take little memory.
FEW_TOKENS = 300


class Dinov2(nn.Module):
    """From the library's configuration and weights, and called as its model is."""

    def __init__(self, config: Mapping[str, Any], weights: Weights) -> None:
        super().__init__()
        self.config = SimpleNamespace(**config)
        own = _under("embeddings.", weights)
        patch = _under("patch_embeddings.projection.", own)
        self.embed = PackedLinear(patch["weight"].flatten(1), patch["bias"])
        self.first = nn.Parameter(own["cls_token"] + own["position_embeddings"][:, :1], False)
        grid = own["position_embeddings"][:, 1:].mT
        self.positions = nn.Parameter(grid.unflatten(2, (math.isqrt(grid.shape[2]), -1)), False)
        self.blocks = nn.ModuleList(
            Block(
                _under(f"encoder.layer.{i}.", weights),
                config["num_attention_heads"],
                config["layer_norm_eps"],
            )
            for i in range(config["num_hidden_layers"])
        )

    def forward(self, pixel_values: Tensor, output_hidden_states: bool) -> SimpleNamespace:
        """Images [B, 3, H, W] of whole patches, to `hidden_states`: the tokens before each block and after the last."""
        side = self.config.patch_size
        patches = pixel_values.unflatten(3, (-1, side)).unflatten(2, (-1, side)).permute(0, 2, 4, 1, 3, 5)
        positions = functional.interpolate(self.positions, patches.shape[1:3], mode="bicubic")
        tokens = self.embed(patches.flatten(3).flatten(1, 2)) + positions.flatten(2).mT
        states = [torch.cat([self.first.expand(tokens.shape[0], -1, -1), tokens], 1)]
        for block in self.blocks:
            states.append(block(states[-1]))
        return SimpleNamespace(hidden_states=states)


class Block(nn.Module):
    def __init__(self, weights: Weights, heads: int, eps: float) -> None:
        super().__init__()
        self.heads, self.eps = heads, eps

        def layer(name: str) -> tuple[Tensor, Tensor]:
            return weights[f"{name}.weight"], weights[f"{name}.bias"]

        def after_norm(norm: str, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
            gain, shift = layer(norm)
            return weight * gain, bias + weight @ shift

        def scaled(name: str, scale: Tensor) -> tuple[Tensor, Tensor]:
            weight, bias = layer(name)
            return weight * scale[:, None], bias * scale

        width = len(weights["norm1.weight"])
        queries = scaled("attention.attention.query", torch.full([width], (width / heads) ** -0.5))
        three = zip(
            queries, layer("attention.attention.key"), layer("attention.attention.value"), strict=True
        )
        self.ask = PackedLinear(*after_norm("norm1", *map(torch.cat, three)))
        self.answer = PackedLinear(*scaled("attention.output.dense", weights["layer_scale1.lambda1"]))
        self.widen = PackedLinear(*after_norm("norm2", *layer("mlp.fc1")), gelu=True)
        self.narrow = PackedLinear(*scaled("mlp.fc2", weights["layer_scale2.lambda1"]))

    def forward(self, tokens: Tensor) -> Tensor:
        """[B, T, D]."""
        asked = self.ask(self._normed(tokens)).unflatten(2, (3, self.heads, -1))
        queries, keys, values = asked.permute(2, 0, 3, 1, 4).unbind()
        if tokens.is_cpu and tokens.shape[1] <= FEW_TOKENS:
            attended = (queries @ keys.mT).softmax(-1) @ values
        else:
            attended = functional.scaled_dot_product_attention(queries, keys, values, scale=1)
        tokens = tokens + self.answer(attended.transpose(1, 2).flatten(2))
        return tokens + self.narrow(self.widen(self._normed(tokens)))

    def _normed(self, tokens: Tensor) -> Tensor:
        return functional.layer_norm(tokens, tokens.shape[-1:], eps=self.eps)


def _under(prefix: str, weights: Weights) -> Weights:
    return {
        name.removeprefix(prefix): each.float() for name, each in weights.items() if name.startswith(prefix)
    }
