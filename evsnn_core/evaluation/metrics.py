"""Scores a picture against its reference: MSE, SSIM, LPIPS, and flicker between two frames."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from skimage.exposure import equalize_hist
from skimage.metrics import structural_similarity

from evsnn_core.arrays import Bytes, Doubles, Floats
from evsnn_core.errors import RecordingError
from evsnn_core.evaluation.protocols import PROTOCOLS, Protocol
from evsnn_core.nn.temporal import unexplained_change

_SMALLEST_SIDE = 32


class Scores(NamedTuple):
    mse: float
    ssim: float
    lpips: float | None
    flicker: float | None = None


def ssim(first: Doubles, second: Doubles) -> float:
    """Give the structural similarity of pictures from 0 to 1, with the settings of Wang et al."""
    return float(
        structural_similarity(
            first,
            second,
            data_range=1,
            gaussian_weights=True,
            sigma=1.5,
            use_sample_covariance=False,
        )
    )


def flicker(now: Sequence[Doubles], before: Sequence[Doubles], flow: Floats) -> float:
    """Give the change that `flow` does not explain. `now` and `before` are (output, reference)."""
    arrays = (torch.tensor(np.asarray(one, np.float32))[None] for one in (now, before, flow))
    return float(unexplained_change(*arrays))


class Scorer:
    """Scores pictures by one protocol's rules."""

    def __init__(
        self,
        protocol: Protocol = PROTOCOLS["equalized"],
        *,
        with_lpips: bool = True,
        lpips_weights: Path | None = None,
    ) -> None:
        self.protocol = protocol
        self._lpips = None
        if with_lpips:
            from evsnn_core.nn.perceptual import Lpips

            self._lpips = Lpips(protocol.lpips_backbone, lpips_weights)

    def __call__(self, output: Bytes, reference: Bytes) -> Scores:
        return self.compare(self.prepare(output), self.prepare(reference))

    def prepare(self, image: Bytes) -> Doubles:
        """Bring a picture to the scale of 0 to 1 on which `compare` works."""
        if min(image.shape) < _SMALLEST_SIDE:
            raise RecordingError(f"scoring needs frames of {_SMALLEST_SIDE} pixels a side or more")
        return np.asarray(equalize_hist(image) if self.protocol.equalizes else image / 255)

    def compare(self, output: Doubles, reference: Doubles) -> Scores:
        lpips = self._lpips.between(output, reference) if self._lpips else None
        mse = float(np.mean((output - reference) ** 2))
        return Scores(mse, ssim(output, reference), lpips)


def mean_scores(scores: Sequence[Scores]) -> Scores:
    """Average each measure over the entries that have it."""

    def mean(values: Sequence[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return float(np.mean(known)) if known else None

    return Scores._make(mean(values) for values in zip(*scores, strict=True))
