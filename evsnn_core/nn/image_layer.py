"""The image neurons in torch. `network/rows/image_layer.py` has their equations."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

from evsnn_core.network.graph import (
    ACTIVITY_BLOCK,
    ACTIVITY_REACH,
    EVENT_STEP,
    IMAGE_LIMIT,
    Control,
    ImageLayer,
)
from evsnn_core.nn.row import Outputs, RowModule, State


class ImageModule(RowModule):
    """Works on 2x2 blocks of pixels, so that the half-size controls need not be upsampled."""

    def __init__(self, row: ImageLayer, fan_in: int) -> None:
        super().__init__(row, fan_in)
        self.row = row

    def forward(self, inputs: list[Tensor], outputs: Outputs, state: State) -> Tensor:
        voxels, picture = inputs
        filtered = self.convolve(torch.cat(inputs, 1))
        control_planes = outputs[self.row.controls]
        # [B, H/2, 1, W/2, 1, C], which broadcasts over each block.
        controls = control_planes.permute(0, 2, 3, 1)[:, :, None, :, None].float()
        detail_plane = F.pixel_shuffle(control_planes[:, Control.DETAIL : Control.FILTER_GAINS], 2)

        potential = _in_blocks(picture)[..., 0]
        level = controls[..., Control.LEVEL]
        detail = _in_blocks(detail_plane)[..., 0]
        features = (controls[..., Control.FILTER_GAINS :] * _in_blocks(filtered).relu()).sum(-1)
        forgotten = _gate(controls[..., Control.FORGET]) * potential
        change = level + detail + features - forgotten

        events = voxels.sum(1)
        rate = _gate(controls[..., Control.RATE]) * self._activity_share(events)
        integrated = controls[..., Control.EVENT_GAIN].relu() * events.reshape(potential.shape)
        potential = potential + integrated + rate * change
        return torch.clamp(potential, -IMAGE_LIMIT, IMAGE_LIMIT).reshape(picture.shape)

    def initialize(self, rows: Mapping[str, RowModule], *, is_hidden: bool) -> None:
        """Set the controls so that the picture starts as a leaky sum of the events."""
        bias = rows[self.row.controls].bias
        if bias is not None:
            bias[Control.EVENT_GAIN] = EVENT_STEP
            bias[Control.RATE] = 0.6
            bias[Control.FORGET] = 0.4

    def _activity_share(self, events: Tensor) -> Tensor:
        """Give min(activity / full_activity, 1) as [B, H/2, 1, W/2, 1], for events [B, H, W]."""
        blocks = F.avg_pool2d(events.abs()[:, None], ACTIVITY_BLOCK)
        # A plane of ones is pooled too, to tell what share of the reach lies inside the picture.
        padded = F.pad(torch.cat([blocks, torch.ones_like(blocks)], 1), (ACTIVITY_REACH,) * 4)
        summed, inside = F.avg_pool2d(padded, 2 * ACTIVITY_REACH + 1, stride=1).split(1, 1)
        coarse = (summed / inside / self.row.full_activity).clamp(max=1)
        mode = self.row.activity_upsampling
        fine = F.interpolate(coarse, scale_factor=ACTIVITY_BLOCK // 2, mode=mode)
        return fine[:, 0, :, None, :, None]


def _in_blocks(planes: Tensor) -> Tensor:
    """Rearrange [B, C, H, W] as [B, H/2, 2, W/2, 2, C]."""
    batch, _, height, width = planes.shape
    return planes.permute(0, 2, 3, 1).reshape(batch, height // 2, 2, width // 2, 2, -1)


def _gate(drive: Tensor) -> Tensor:
    return drive.clamp(0, 1).square()
