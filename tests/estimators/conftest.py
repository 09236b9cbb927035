import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image


@pytest.fixture(scope="session")
def save_encoder(tmp_path_factory):
    """Makes a folder with a tiny encoder of random weights."""
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8}
    vision = sizes | {"image_size": 8, "patch_size": 4}
    configs = {
        "vit": lambda: transformers.ViTConfig(**vision),
        "clip": lambda: transformers.CLIPConfig(vision_config=vision, text_config=sizes | {"vocab_size": 9}),
        "resnet": lambda: transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8, 8], depths=[1, 1]),
        "dinov2": lambda: transformers.Dinov2Config(**vision),
        "mae": lambda: transformers.ViTMAEConfig(**vision),
        "swin": lambda: transformers.SwinConfig(
            image_size=224, embed_dim=4, depths=[1, 1, 1, 1], num_heads=[1, 1, 1, 1]
        ),
        "convnext": lambda: transformers.ConvNextConfig(hidden_sizes=[8] * 4, depths=[1] * 4),
        "text": lambda: transformers.BertConfig(**sizes, vocab_size=9),
    }

    def save(kind="vit", seed=0, folder=None, auto="AutoModel"):
        folder = folder or tmp_path_factory.mktemp(kind)
        torch.manual_seed(seed)
        getattr(transformers, auto).from_config(configs[kind]()).save_pretrained(folder)
        return folder

    return save


@pytest.fixture(scope="session")
def stripes(tmp_path_factory):
    """Settings for 96 oblong pictures: 4 colours x 3 directions of stripes, where neither is a place or a size."""
    folder, rng, rows = tmp_path_factory.mktemp("stripes"), np.random.default_rng(0), []
    colours = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "yellow": (1, 1, 0)}
    y, x = np.mgrid[:30, :20]
    directions = {"across": y, "down": x, "slant": x + y}
    for number, (colour, direction, _) in enumerate(itertools.product(colours, directions, range(8))):
        wave = 150 + 70 * np.sin(directions[direction] + rng.uniform(0, 6.3))
        pixels = wave[..., None] * np.array(colours[colour]) + rng.uniform(0, 30, (30, 20, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.png")
        rows.append((f"{number}.png", colour, direction))
    pd.DataFrame(rows, columns=["image", "colour", "direction"]).to_csv(folder / "stripes.csv", index=False)
    return {"data": folder / "stripes.csv", "factors": ["colour", "direction"], "page": False}
