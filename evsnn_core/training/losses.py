"""The loss of a chunk: the paper's terms (section 3.3), and cheaper ones for a CPU.

Pictures here are [T, B, 1, H, W]: T windows of B streams. The guess is the network's output, and
the truth is the reference.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from evsnn_core.camera.brightness import DARK_LEVEL
from evsnn_core.network.graph import EVENT_STEP
from evsnn_core.nn.temporal import unexplained_change
from evsnn_core.training.chunk import Chunk
from evsnn_core.training.recipe import Loss

_STILL_CHANGE = 0.002
"""A scene whose mean change between frames is this counts as half still."""
_LEAST_SPREAD = 1.5 * EVENT_STEP
"""This keeps a plain reference from being stretched without limit."""
_SIGMOID_SLOPE = 1.7
"""With this slope, a sigmoid is close to the normal distribution function."""
_BLUR_SIGMA = 1.5
_GRADIENT_SCALES = 3


def comparable(images: Tensor, chunk: Chunk, target: str) -> tuple[Tensor, Tensor, Tensor]:
    """Give the guess and the truth on a scale of 0 to 1, and a penalty on straying from it.

    Events tell neither the absolute brightness nor the threshold. The `log` target therefore asks
    for brightness in units of events, up to one offset for the whole chunk. Both pictures then
    pass through a sigmoid fitted to the reference, which is close to histogram equalisation.
    """
    if target == "intensity":
        intensity = (chunk.log_frames.exp() - DARK_LEVEL).clamp(0, 1)
        return images, intensity, images.new_zeros(())
    weights = chunk.has_frame[..., None, None, None].float()

    def mean(planes: Tensor) -> Tensor:
        """Average each stream over its pixels, and over the windows that have a frame."""
        frames = planes.mean((2, 3, 4), keepdim=True)
        return (frames * weights).sum(0, keepdim=True) / weights.sum(0, keepdim=True).clamp(min=1)

    truth = chunk.log_frames * (EVENT_STEP / chunk.threshold[..., None, None, None])
    truth = truth - mean(truth)
    spread = (mean(truth.square()) + _LEAST_SPREAD**2).sqrt()
    offset = mean(images)
    guess = (images - offset) / spread
    truth = truth / spread
    # The sigmoid hides errors in its tails, and nothing else holds the offset near zero.
    mean_error = mean((guess - truth).abs()).mean()
    straying = 0.05 * mean_error + 0.01 * offset.square().mean()
    return torch.sigmoid(_SIGMOID_SLOPE * guess), torch.sigmoid(_SIGMOID_SLOPE * truth), straying


def _blur_matrix(size: int, device: torch.device) -> Tensor:
    """Make a Gaussian blur that keeps every second pixel. It is far quicker than a convolution."""
    positions = torch.arange(size, device=device)
    distances = positions[1::2, None] - positions
    return torch.softmax(-(distances**2) / (2 * _BLUR_SIGMA**2), 1)


def ssim(first: Tensor, second: Tensor) -> Tensor:
    """Give the mean structural similarity of each pair of pictures [..., 1, H, W]."""
    height, width = first.shape[-2:]
    down = _blur_matrix(height, first.device)
    across = _blur_matrix(width, first.device)
    moments = (first, second, first * first + second * second, first * second)
    mean_a, mean_b, squares, product = (down @ (moment @ across.T) for moment in moments)
    means_squared = mean_a * mean_a + mean_b * mean_b
    means_product = mean_a * mean_b
    luminance = (2 * means_product + 0.01**2) / (means_squared + 0.01**2)
    covariance = product - means_product
    variances = squares - means_squared
    structure = (2 * covariance + 0.03**2) / (variances + 0.03**2)
    return (luminance * structure).mean((-3, -2, -1))


def _gradient_error(error: Tensor) -> Tensor:
    """Give the mean difference [T, B] between the errors of neighbours, over several scales."""
    total = error.new_zeros(error.shape[:2])
    for _ in range(_GRADIENT_SCALES):
        total = total + sum(error.diff(dim=axis).abs().mean((2, 3, 4)) for axis in (3, 4))
        error = F.avg_pool2d(error[:, :, 0], 2)[:, :, None]
    return total / _GRADIENT_SCALES


def _drift(guess: Tensor, truth: Tensor, has_frame: Tensor) -> Tensor:
    """Give the change in the error from frame to frame, counted where the scene hardly changes.

    A picture that fades over a second costs almost nothing within one chunk, so the other terms
    are too short-sighted to teach a network to hold it.
    """
    moved = truth.diff(dim=0).abs().mean((2, 3, 4))
    weights = _STILL_CHANGE / (_STILL_CHANGE + moved) * (has_frame[1:] & has_frame[:-1])
    drift = (guess - truth).diff(dim=0).abs().mean((2, 3, 4))
    return (weights * drift).mean()


def _temporal_error(guess: Tensor, truth: Tensor, chunk: Chunk, first_window: int) -> Tensor:
    """Give each window's change [T, B] since the last frame that motion does not explain."""
    windows, batch = chunk.has_frame.shape
    pairs = torch.cat([guess, truth], 2).flatten(0, 1)
    indices = torch.arange(len(pairs), device=pairs.device).view(windows, batch)
    # For each window but the first, the last one before it that had a frame, or -1.
    last_framed = torch.where(chunk.has_frame, indices, -1).cummax(0).values[:-1].flatten()
    before = pairs.index_select(0, last_framed.clamp(min=0))
    errors = unexplained_change(pairs[batch:], before, chunk.flow[1:].flatten(0, 1))
    is_counted = (last_framed >= 0) & (indices[1:].flatten() >= first_window * batch)
    return F.pad(errors * is_counted, (batch, 0)).view(windows, batch)


def _scored(errors: Tensor, chunk: Chunk) -> Tensor:
    """Average `errors` [T, B] over the windows that have a frame."""
    return (errors * chunk.has_frame).sum() / chunk.has_frame.sum().clamp(min=1)


class ChunkLoss:
    """Gives each weighted term of the loss by name, without waiting for a GPU."""

    def __init__(self, weights: Loss, device: torch.device, *, compiled: bool) -> None:
        self._weights = weights
        self._device = device
        self._compiled = compiled
        self._cheap_terms = torch.compile(self._pixel_terms, dynamic=False, disable=not compiled)

    @functools.cached_property
    def _lpips(self) -> Callable[[Tensor, Tensor], Tensor]:
        from evsnn_core.nn.perceptual import Lpips

        # On a CPU its convolutions take all the time, and compiling does not speed them up.
        is_worth_compiling = self._compiled and self._device.type == "cuda"
        distance = Lpips().to(self._device).forward
        return torch.compile(distance, dynamic=False, disable=not is_worth_compiling)

    def __call__(
        self, images: Tensor, rates: Tensor, chunk: Chunk, *, turn: Tensor, half: bool
    ) -> dict[str, Tensor]:
        """`turn` rotates which pictures and crops LPIPS looks at; `half` runs it in bfloat16."""
        weights = self._weights
        guess, truth, terms = self._cheap_terms(images, chunk)
        if weights.temporal:
            errors = _temporal_error(guess, truth, chunk, weights.temporal_from)
            terms["temporal"] = weights.temporal * _scored(errors, chunk)
        if weights.lpips:
            chosen = (self._sample(pictures, chunk, turn) for pictures in (guess, truth))
            with torch.autocast(self._device.type, torch.bfloat16, enabled=half):
                distances = self._lpips(*chosen)
            terms["lpips"] = weights.lpips * distances.float().mean() * chunk.has_frame.any()
        if len(rates):
            excess = rates - weights.spike_rate_target
            terms["spike_rate"] = weights.spike_rate * excess.square().mean()
        return terms

    def _sample(self, pictures: Tensor, chunk: Chunk, turn: Tensor) -> Tensor:
        """Choose crops [N, 1, h, w] of a share of the pictures that have a frame.

        The choice moves on with each `turn` by odd strides, and stays in tensors so that a CUDA
        graph can replay it.
        """
        # Stream by stream, so that an even sample spans the streams.
        pictures = pictures.transpose(0, 1).flatten(0, 1)
        has_frame = chunk.has_frame.T.flatten()
        wanted = max(1, round(len(pictures) * self._weights.lpips_share))
        frames = has_frame.sum().clamp(min=1)
        evenly_spread = torch.arange(wanted, device=self._device) * frames // wanted
        ranks = (evenly_spread + 7 * turn) % frames
        indices = torch.searchsorted(has_frame.cumsum(0), ranks + 1).clamp(max=len(pictures) - 1)
        chosen = pictures.index_select(0, indices)

        side = self._weights.lpips_crop
        start_by_axis = {2: 29 * turn, 3: 47 * turn // 3}
        for axis, start in start_by_axis.items():
            spare = chosen.shape[axis] - side
            if spare > 0:
                kept = start % (spare + 1) + torch.arange(side, device=self._device)
                chosen = chosen.index_select(axis, kept)
        return chosen

    def _pixel_terms(
        self, images: Tensor, chunk: Chunk
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        weights = self._weights
        guess, truth, straying = comparable(images, chunk, weights.target)
        error = guess - truth
        terms = {
            "straying": straying,
            "l1": weights.l1 * _scored(error.abs().mean((2, 3, 4)), chunk),
            "l2": weights.l2 * _scored(error.square().mean((2, 3, 4)), chunk),
            "ssim": weights.ssim * _scored(1 - ssim(guess, truth), chunk),
            "gradient": weights.gradient * _scored(_gradient_error(error), chunk),
            "stillness": weights.stillness * _drift(guess, truth, chunk.has_frame),
        }
        return guess, truth, terms
