"""Plans a layer's currents, which are its convolution, its bias and its residual."""

from __future__ import annotations

import itertools

import numpy as np

from evsnn_core.arrays import Floats
from evsnn_core.engines.sparse.convolutions import Convolution
from evsnn_core.engines.sparse.inputs import Input
from evsnn_core.engines.sparse.operations.resampling import AddDoubled, SpreadAcross, SpreadDown
from evsnn_core.engines.sparse.plan import Plan, add, lanes_like, pad
from evsnn_core.lines import Operation, Pass, Plane, padded
from evsnn_core.network.graph import Layer, Residual, Upsampling

_FAR_SHARE: dict[Upsampling, float] = {"nearest": 0.0, "bilinear": 0.25}
_MOST_CACHED_WEIGHTS = 500_000
"""More would leave the cache between two lines, so each kernel row then gets a pass of its own."""


def currents_pass(plan: Plan, layer: Layer, inputs: list[Input], target: Plane) -> Pass:
    """It is not yet in the plan, so that the neurons' operations can be added to it."""
    weight = plan.weights[f"{layer.name}.weight"]
    bias = plan.weights[f"{layer.name}.bias"] if layer.bias else None
    if layer.upsample:
        own = _upsampled(plan, inputs, target, weight, bias, _FAR_SHARE[layer.upsample])
    else:
        convolution = Convolution(plan, inputs, layer.kernel, layer.stride, target.pixel)
        own = Pass(target.height, convolution.preparing + convolution.into(target, weight, bias))
    return own.then(_residual(plan, layer.residual, target)) if layer.residual else own


def _upsampled(
    plan: Plan,
    inputs: list[Input],
    target: Plane,
    weight: Floats,
    bias: Floats | None,
    far_share: float,
) -> Pass:
    """`operations.resampling` says how. Each kernel row is a 1x1 convolution at low resolution."""
    memory = plan.memory
    _, fan_in, kernel, _ = weight.shape
    height = target.height // 2
    like = lanes_like(target)
    tap_values = kernel * target.pixel
    taps = memory.scratch(height, target.width // 2, tap_values, padded(tap_values))
    lag = kernel // 2 + 1
    row_by_row = weight.size > _MOST_CACHED_WEIGHTS
    kept = height if row_by_row else 1 << lag.bit_length()
    # The currents of spikes are bounded, so they cannot overflow.
    dtype = plan.small_floats if all(one.is_spikes for one in inputs) else np.float32
    # One plane holds the results of all kernel rows, so that they lie equally far apart.
    shape = target.width, target.channels, target.pixel, dtype
    if row_by_row:
        rows = memory.plane(kept * kernel, *shape)._replace(height=height)
    else:
        rows = memory.ring(kept * kernel, height, *shape)._replace(ring=kept - 1)
    rows_apart = kept * rows.pitch

    convolution = Convolution(plan, inputs, kernel=1, stride=1, lanes=taps.pixel)
    by_row: list[list[Operation]] = []
    for row, own in enumerate(pad(weight.transpose(2, 1, 3, 0), target.pixel)):
        by_tap = own.reshape(fan_in, tap_values).T
        result = rows._replace(start=rows.start[row * rows_apart :])
        across = SpreadAcross(result, taps, kernel, far_share, like)
        by_row.append([*convolution.into(taps, by_tap[..., None, None]), across])
    biases = plan.repeated(target, bias).start
    down = SpreadDown(target, rows, rows_apart, biases, kernel, far_share, like)
    if row_by_row:
        plan.passes += [Pass(height, convolution.preparing + own) for own in by_row]
        return Pass(target.height, [down])
    feeders = list(itertools.chain(convolution.preparing, *by_row))
    return Pass(target.height, [down], feeders, lag)


def _residual(plan: Plan, residual: Residual, target: Plane) -> Operation:
    added = plan.outputs[residual.name]
    if not residual.upsample:
        return add(target, target, added)
    far_share = _FAR_SHARE[residual.upsample]
    return AddDoubled(target, added, far_share > 0, far_share, lanes_like(target, added))
