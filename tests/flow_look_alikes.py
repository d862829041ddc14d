"""Ready-made flow pictures, and checkpoints that are named as STSTNet's authors name theirs."""

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

CLIPS = {"006": "006_1_{}", "s01": "s01_ne_0{}", "sub01": "EP0{}_01f", "sub02": "EP0{}_01f"}
THREE = ("negative", "positive", "surprise")


def write_flow_pictures(root, side=28):
    """A picture per subject and class, whose own channel is bright. Returns them by subject."""
    random, pictures = np.random.default_rng(0), {}
    for subject in CLIPS:
        pictures[subject] = random.integers(0, 100, (3, side, side, 3), np.uint8)
        for code, pixels in enumerate(pictures[subject]):
            pixels[..., code] += 150
            for fold in CLIPS:
                folder = root / fold / ("u_test" if fold == subject else "u_train") / str(code)
                folder.mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(
                    folder / f"{subject}_{CLIPS[subject].format(code)} .png"
                )
    return pictures


def write_checkpoint(file, seed, classes=3):
    torch.manual_seed(seed)
    state = {"fc.weight": torch.randn(classes, 400) / 40, "fc.bias": torch.zeros(classes)}
    for n, width in enumerate((3, 5, 8), 1):
        state[f"conv{n}.weight"] = torch.randn(width, 3, 3, 3) / 500
        for name in ("bias", "weight", "running_mean", "running_var"):
            state[f"bn{n}.{name}"] = 0.5 + torch.rand(width)
        state[f"conv{n}.bias"] = torch.rand(width)
        state[f"bn{n}.num_batches_tracked"] = torch.tensor(1600)
    file.parent.mkdir(exist_ok=True)
    torch.save(state, file)
    return state


def three_streams(state, pictures):
    """The probabilities of a network with that checkpoint, on pictures in OpenCV's order."""
    bgr, streams = torch.from_numpy(pictures).permute(0, 3, 1, 2).flip(1).float(), []
    for n in (1, 2, 3):
        found = functional.conv2d(bgr, state[f"conv{n}.weight"], state[f"conv{n}.bias"], padding=2)
        norm = (state[f"bn{n}.{k}"] for k in ("running_mean", "running_var", "weight", "bias"))
        streams.append(functional.max_pool2d(functional.batch_norm(found.relu(), *norm), 3, 3, 1))
    pooled = functional.avg_pool2d(torch.cat(streams, 1), 2).flatten(1)
    return functional.linear(pooled, state["fc.weight"], state["fc.bias"]).softmax(1).numpy()
