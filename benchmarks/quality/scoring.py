"""Reconstructs a synthetic case and computes its score."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from evsnn_core import Reconstructor
from evsnn_core.arrays import Bytes
from quality.clips import FRAME_PERIOD_US, Clip
from quality.metrics import Case


def reconstruct_clip(clip: Clip, disabled_stages: Collection[str] = ()) -> Bytes:
    """Run at 30 Hz, and return the frames at the times of the ground truth."""
    period_ns = 1000 * FRAME_PERIOD_US
    times_ns = np.arange(period_ns, clip.frame_times_ns[-1] + 1, period_ns)
    _, height, width = clip.frames.shape
    reconstructor = Reconstructor(
        width, height, at_ns=times_ns.tolist(), disabled_stages=disabled_stages
    )
    frames = reconstructor.push(clip.events) + reconstructor.flush()
    images = np.array([frame.image for frame in frames])
    return np.asarray(images[np.searchsorted(times_ns, clip.frame_times_ns)])


def score_case(case: Case, configurations: Sequence[Collection[str]] = ((),)) -> list[float]:
    """Return a score for each configuration, which names the stages to disable."""
    clip = case.create_clip()
    scale = 1.0
    if case.create_control:
        control = case.create_control()
        scale = case.metric(reconstruct_clip(control), control.frames)
    return [
        case.metric(reconstruct_clip(clip, disabled), clip.frames) / scale
        for disabled in configurations
    ]
