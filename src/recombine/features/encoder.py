"""A frozen image encoder of `transformers`, read at several depths."""

import json
import math
from contextlib import nullcontext, suppress
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from recombine.core.errors import InputError
from recombine.features.hub import CONFIG
from recombine.features.pretrained import (
    EncoderRecord,
    features_key,
    load_network,
    load_processor,
    recorded_folder,
    refusing,
    try_twice,
)
from recombine.models import dinov2
from recombine.models.factored.locating import resize
from recombine.models.runtime.runtime import gains_by_bfloat16
from recombine.models.weights import StoredElsewhere

DEPTHS = 4
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
DEFAULT_PROCESSOR = IMAGENET | {
    "image_processor_type": "BitImageProcessor",
    "do_rescale": True,
    "rescale_factor": 1 / 255,
    "do_normalize": True,
}
CONVOLUTIONAL_PATCH = 16
# Small images are enlarged to a patch for so many of their pixels, within these patches a side.
PIXELS_A_PATCH, FEWEST_PATCHES, MOST_PATCHES = 10, 6, 12


class Scaling(NamedTuple):
    """A network reads `(image[order] - mean) / deviation` of an RGB image in 0..1."""

    order: list[int]
    mean: list[float]
    deviation: list[float]


class Encoder(StoredElsewhere):
    """Images [B, C, H, W] in 0..1 to pooled features [B, D] after each quarter of the network, by name.

    `bfloat16` allows its features to be computed so, on a device where that is faster. `key` names the weights,
    their preprocessing and the input's size; `key_on(device)` also the precision, and so the features themselves.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, record: EncoderRecord, height: int, width: int, bfloat16: bool = False) -> None:
        super().__init__()
        self.allows_bfloat16 = False
        self.network = _load(record)
        config, scaling = self.network.config, pixel_scaling(record)
        self.order = scaling.order
        self.register_buffer("mean", torch.tensor(scaling.mean).view(-1, 1, 1))
        self.register_buffer("deviation", torch.tensor(scaling.deviation).view(-1, 1, 1))
        self.size = input_size(height, width, _patch(config, record))
        try:
            self._try_twice(record["name"])
        except InputError:
            # Some work only at the size they were trained on. A failed pass may leave Swin's windows changed.
            if not isinstance(side := getattr(config, "image_size", None), int):
                raise
            self.network, self.size = _load(record), (side, side)
            self._try_twice(record["name"])
        self.allows_bfloat16 = bfloat16
        self.key = features_key(record, scaling, self.size)

    def key_on(self, device: torch.device) -> str:
        return self.key + "-bfloat16" * self._in_bfloat16(device)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        planes = resize(images, *self.size).expand(-1, 3, -1, -1)
        pixels = ((planes if self.order == [0, 1, 2] else planes[:, self.order]) - self.mean) / self.deviation
        lowered = self._in_bfloat16(images.device)
        with torch.autocast(images.device.type, torch.bfloat16) if lowered else nullcontext():
            states = self.network(pixel_values=pixels, **self._options(pixels)).hidden_states
        layers = sorted({math.ceil((len(states) - 1) * depth / DEPTHS) for depth in range(1, DEPTHS + 1)})
        return {f"layer {layer}": _pooled(states[layer].float()) for layer in layers}

    def _in_bfloat16(self, device: torch.device) -> bool:
        return self.allows_bfloat16 and gains_by_bfloat16(device)

    def _options(self, pixels: Tensor) -> dict[str, Any]:
        options: dict[str, Any] = {"output_hidden_states": True}
        accepted = signature(self.network.forward).parameters
        if "interpolate_pos_encoding" in accepted:
            options["interpolate_pos_encoding"] = True
        if "noise" in accepted and hasattr(self.network.config, "mask_ratio"):
            # A masked autoencoder sorts its patches by this, which it would otherwise draw at random.
            patches = math.prod(self.size) // self.network.config.patch_size**2
            options["noise"] = torch.arange(patches).to(pixels).expand(pixels.shape[0], -1)
        return options

    def _try_twice(self, name: str) -> None:
        image = torch.rand(1, 3, *self.size, generator=torch.Generator().manual_seed(0))
        try_twice(
            lambda: self(image),
            f"The encoder {name} fails on an image of {self.size[1]} x {self.size[0]} pixels",
        )


def input_size(height: int, width: int, patch: int) -> tuple[int, int]:
    """Whole patches, in the images' own proportions. Images that are larger still are not reduced."""
    side = math.sqrt(height * width)
    patches = max(min(max(side / PIXELS_A_PATCH, FEWEST_PATCHES), MOST_PATCHES), side / patch)
    return patch * max(round(patches * height / side), 1), patch * max(round(patches * width / side), 1)


def pixel_scaling(record: EncoderRecord) -> Scaling:
    """What the library's own processor does to colours, read off its answers to black, red, green and blue."""
    if "preprocessing" not in record:  # format 1 took these two numbers from the folder, and nothing else
        file = recorded_folder(record) / "preprocessor_config.json"
        stated = IMAGENET | (json.loads(file.read_bytes()) if file.exists() else {})
        return Scaling([0, 1, 2], stated["image_mean"], stated["image_std"])
    files = record["preprocessing"]
    if len(files) == 1 and files.get("preprocessor_config.json", {}).items() >= DEFAULT_PROCESSOR.items():
        return Scaling([0, 1, 2], *IMAGENET.values())  # which spares importing the library
    with refusing(f"The preprocessing of the encoder {record['name']} cannot be used"):
        plain = [Image.new("RGB", (64, 64), colour) for colour in ("black", "#f00", "#0f0", "#00f")]
        pictures = np.asarray(_processor(record)(plain, return_tensors="np")["pixel_values"], np.float64)
        if pictures.shape[:-2] != (4, 3):
            raise ValueError("it makes something other than one RGB picture of an image")
        black, *primaries = pictures[..., pictures.shape[2] // 2, pictures.shape[3] // 2]
        gains = np.array(primaries) - black  # [the image's channel, the network's]
        if (np.count_nonzero(gains.round(5), axis=0) != 1).any():
            raise ValueError("it does more than to scale each channel")
    gain = gains.sum(0)
    order = np.abs(gains).argmax(0)
    return Scaling(order.tolist(), (-black / gain).tolist(), (1 / gain).tolist())


def _processor(record: EncoderRecord) -> Any:
    import transformers
    from transformers.models.auto.image_processing_auto import AutoImageProcessor

    try:
        return load_processor(record, AutoImageProcessor)
    except (ImportError, ValueError):
        # Its own class needs torchvision or remote code. The plainest one reads the same settings.
        files = record["preprocessing"]
        nested = files.get("processor_config.json", {}).get("image_processor")
        stated = IMAGENET | (nested or files.get("preprocessor_config.json", {}))
        colours = ("do_rescale", "rescale_factor", "do_normalize", *IMAGENET)
        plainest = getattr(transformers, "ViTImageProcessorPil", None) or transformers.ViTImageProcessor
        return plainest(**{key: stated[key] for key in colours if key in stated})


def _patch(config: Any, record: EncoderRecord) -> int:
    """In a network of stages, such as ConvNeXt or Swin, `patch_size` is only the first of several strides."""
    patch = getattr(config, "patch_size", None)
    staged = hasattr(config, "depths") and "preprocessing" in record  # format 1 took it for the whole
    return patch if isinstance(patch, int) and not staged else CONVOLUTIONAL_PATCH


def _pooled(state: Tensor) -> Tensor:
    """Of tokens [B, T, D], the first and the mean of the rest; of maps [B, D, H, W], the mean."""
    if state.ndim == 4:
        return state.mean((2, 3))
    tokens = functional.layer_norm(state, state.shape[-1:])
    return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)


def _load(record: EncoderRecord) -> Any:
    folder = recorded_folder(record)
    # Whatever else the files hold, or whatever is wrong with them, the library can tell.
    with suppress(OSError, ValueError, AttributeError, KeyError, RuntimeError, SafetensorError):
        if (config := json.loads((folder / CONFIG).read_bytes())).items() >= dinov2.PLAIN.items():
            return dinov2.Dinov2(config, load_file(folder / "model.safetensors"))
    network = load_network(record, "vision_model")
    if "pixel_values" not in signature(network.forward).parameters:
        raise InputError(
            f"The encoder {record['name']} does not read images. Name a ViT, a ResNet or a CLIP-like model."
        )
    if hasattr(network.config, "mask_ratio"):
        network.config.mask_ratio = 0.0  # a masked autoencoder would see a quarter of the image
    return network
