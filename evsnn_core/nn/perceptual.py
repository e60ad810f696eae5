"""LPIPS (Zhang et al. 2018, version 0.1): how different two gray pictures look to a network."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Literal

import huggingface_hub
import lpips
import safetensors.torch
import torch
from torch import Tensor, nn
from torchvision.models import AlexNet_Weights

from evsnn_core.arrays import Doubles
from evsnn_core.errors import ModelError
from evsnn_core.network.released import read_state_dict
from evsnn_core.nn.device import set_thread_count

Backbone = Literal["vgg", "alex"]
_VGG_REPOSITORY = "timm/vgg16.tv_in1k"


def _backbone_weights(backbone: Backbone, path: Path | None) -> dict[str, Tensor]:
    """Read torchvision's ImageNet weights from `path`, or download them if it is None."""
    if path is not None:
        is_safetensors = path.suffix == ".safetensors"
        return safetensors.torch.load_file(path) if is_safetensors else read_state_dict(path)
    try:
        if backbone == "alex":
            return dict(AlexNet_Weights.IMAGENET1K_V1.get_state_dict(weights_only=True))
        found = huggingface_hub.hf_hub_download(_VGG_REPOSITORY, "model.safetensors")
    except OSError as error:
        source = (
            AlexNet_Weights.IMAGENET1K_V1.url
            if backbone == "alex"
            else f"{_VGG_REPOSITORY} from huggingface.co"
        )
        raise ModelError(
            f"LPIPS needs {source}; to score, pass --lpips-weights FILE or --no-lpips ({error})"
        ) from error
    return safetensors.torch.load_file(found)


def _torchvision_key(lpips_key: str) -> str:
    """Turn a key such as `slice1.0.weight` into `features.0.weight`."""
    return "features." + lpips_key.partition(".")[2]


def _load_linear_layers(metric: nn.Module, backbone: Backbone) -> None:
    """Load lpips's calibrated weights. Its own `torch.load` call rejects their legacy format."""
    path = Path(lpips.__file__).parent / "weights" / "v0.1" / f"{backbone}.pth"
    for name, weight in read_state_dict(path).items():
        metric.get_parameter(name).detach().copy_(weight)


class Lpips(nn.Module):
    """The distance [N] between pictures [N, 1, H, W] that run from 0 to 1."""

    def __init__(self, backbone: Backbone = "vgg", weights_path: Path | None = None) -> None:
        super().__init__()
        set_thread_count()
        with warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
            warnings.simplefilter("ignore", UserWarning)  # lpips uses torchvision's old arguments.
            self.metric = lpips.LPIPS(net=backbone, pretrained=False, pnet_rand=True, verbose=False)
        _load_linear_layers(self.metric, backbone)
        features = self.metric.net
        try:
            weights = _backbone_weights(backbone, weights_path)
            features.load_state_dict(
                {key: weights[_torchvision_key(key)] for key in features.state_dict()}
            )
        except (KeyError, RuntimeError, safetensors.SafetensorError) as error:
            raise ModelError(f"{weights_path} is not torchvision's {backbone} network") from error
        self.metric.to(memory_format=torch.channels_last)
        self.eval().requires_grad_(False)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        colour = (gray.expand(-1, 3, -1, -1) for gray in (first, second))
        distances: Tensor = self.metric(*colour, normalize=True)
        return distances.flatten()

    @torch.inference_mode()
    def between(self, first: Doubles, second: Doubles) -> float:
        """The distance between two pictures [H, W]."""
        batches = [torch.tensor(picture).float()[None, None] for picture in (first, second)]
        return float(self(*batches))
