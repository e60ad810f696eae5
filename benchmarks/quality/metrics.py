"""Metrics of a synthetic case. Each takes the output frames and the ground truth, [N, H, W]."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from evsnn_core.arrays import Array, Bytes, Floats
from quality.clips import Clip

FRAME_RATE_HZ = 30
AFTER_WARM_UP = np.s_[12:]

Metric = Callable[[Bytes, Bytes], float]


class Case(NamedTuple):
    """Clips are simulated on demand, because that takes longer than reconstructing them."""

    create_clip: Callable[[], Clip]
    metric: Metric
    create_control: Callable[[], Clip] | None = None
    """The same scene without the artifact. The score is then relative to that on this clip."""


def compute_pearson(first: Array, second: Array) -> float:
    if not first.std() or not second.std():
        return 0.0
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1])


def compute_correlation(frames: Bytes, truth: Bytes, selection: Any = AFTER_WARM_UP) -> float:
    return float(np.mean(list(map(compute_pearson, frames[selection], truth[selection]))))


def compute_ssim(frames: Bytes, truth: Bytes, selection: Any = AFTER_WARM_UP) -> float:
    """SSIM after histogram equalisation, as in the `equalized` protocol."""
    from skimage.exposure import equalize_hist

    from evsnn_core.evaluation.metrics import ssim

    pairs = zip(frames[selection], truth[selection], strict=True)
    return float(np.mean([ssim(*map(equalize_hist, pair)) for pair in pairs]))


def compute_contrast_ratio(
    frames: Array, truth: Array, draw_mask: Callable[[float], Floats], selection: slice
) -> float:
    """Return the median ratio of an object's contrast against a ring around it to the true one."""
    ratios = []
    for index in range(len(frames))[selection]:
        mask = draw_mask((index + 1) / FRAME_RATE_HZ) > 0.6
        if not mask.any():
            continue
        outer, inner = (cv2.dilate(mask.view(np.uint8), np.ones((side, side))) for side in (11, 5))
        actual, expected = (
            image[mask].mean() - image[outer > inner].mean()
            for image in (frames[index], truth[index])
        )
        ratios.append(actual / expected)
    return float(np.median(ratios))
