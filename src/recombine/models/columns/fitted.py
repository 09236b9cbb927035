"""Modules whose size follows from the training rows."""

import torch
from torch import Tensor, nn


class Fitted(nn.Module):
    """Its buffers start empty, and take the shape of what is fitted or loaded."""

    def __init__(self, *buffers: str) -> None:
        super().__init__()
        for name in buffers:
            self.register_buffer(name, torch.empty(0))
        self.register_load_state_dict_pre_hook(_make_room)


def _make_room(module: nn.Module, stored: dict[str, Tensor], prefix: str, *_: object) -> None:
    for name, _buffer in list(module.named_buffers(recurse=False)):
        setattr(module, name, torch.empty_like(stored[prefix + name]))
