"""Measures how well an output follows the scene's motion from frame to frame (section 3.3).

Training uses this as a loss, and scoring reports it as flicker.
"""

from __future__ import annotations

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from evsnn_core.arrays import Bytes, Floats

_OCCLUSION_SHARPNESS = 50
_SPEED_ITERATIONS = 4
_SPEED_STEP = 0.1


def estimate_flow(now: Bytes, before: Bytes) -> Floats:
    """Estimate the offset [2, H, W] from each pixel of `now` to its place in `before`."""
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    now = np.ascontiguousarray(now)
    before = np.ascontiguousarray(before)
    estimate = estimator.calc(now, before, None)  # type: ignore[call-overload]
    return np.asarray(estimate, np.float32).transpose(2, 0, 1)


def warp(planes: Tensor, flow: Tensor) -> Tensor:
    """Sample `planes` [N, C, H, W] at each pixel plus its `flow` [N, 2, H, W]."""
    height, width = planes.shape[-2:]
    columns = flow[:, 0] + torch.arange(width, device=flow.device)
    lines = flow[:, 1] + torch.arange(height, device=flow.device)[:, None]
    # `grid_sample` takes positions from -1 to 1.
    x = columns * (2 / (width - 1)) - 1
    y = lines * (2 / (height - 1)) - 1
    return F.grid_sample(planes, torch.stack([x, y], -1), padding_mode="border", align_corners=True)


def unexplained_change(now: Tensor, before: Tensor, flow: Tensor) -> Tensor:
    """Give the output's mean change [N] along `flow` [N, 2, H, W], where the reference has none.

    `now` and `before` [N, 2, H, W] each hold the output and then the reference.
    """
    moved = now - warp(before, flow)
    visible = torch.exp(-_OCCLUSION_SHARPNESS * moved[:, 1].detach().square())
    return (visible * moved[:, 0].abs()).mean((1, 2))


def apparent_speed(now: Tensor, before: Tensor, flow: Tensor) -> float:
    """Find the multiple of the true `flow` by which the output moves; 1 is right.

    The arguments are those of `unexplained_change`.
    """
    reference_change = (now - warp(before, flow))[:, 1:]
    visible = torch.exp(-_OCCLUSION_SHARPNESS * reference_change.square())
    output = before[:, :1]
    speed = 1.0
    for _ in range(_SPEED_ITERATIONS):
        slower = warp(output, (speed - _SPEED_STEP) * flow)
        faster = warp(output, (speed + _SPEED_STEP) * flow)
        slope = (faster - slower) / (2 * _SPEED_STEP)
        error = now[:, :1] - (faster + slower) / 2
        # One Gauss-Newton step on the squared error.
        gradient = (visible * slope * error).sum()
        curvature = (1e-9 + visible * slope.square()).sum()
        speed += float(gradient / curvature)
    return speed
