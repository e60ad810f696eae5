"""Plans an `ImageLayer`."""

from __future__ import annotations

from evsnn_core.engines.sparse.currents import currents_pass
from evsnn_core.engines.sparse.inputs import inputs_of, is_paired, quickest_packed
from evsnn_core.engines.sparse.operations.activity import SpreadThrottle, SumActivity, Throttle
from evsnn_core.engines.sparse.operations.image import FilterImage, UpdateImage
from evsnn_core.engines.sparse.packing import for_real_values
from evsnn_core.engines.sparse.plan import Plan, pad
from evsnn_core.lines import LANES, Pass, Plane, padded
from evsnn_core.lines.simd import SUM_BYTES, Vector
from evsnn_core.network.graph import ACTIVITY_BLOCK, VOXELS, Control, ImageLayer, Layer

_HALF_PIXELS_AT_ONCE = 8 if SUM_BYTES >= 1024 else 2


def plan_image_layer(plan: Plan, row: ImageLayer, own_controls: Layer | None = None) -> None:
    """`own_controls` is computed here, a line at a time, if no other row reads it."""
    memory = plan.memory
    height, width, _ = plan.shape(row.name)
    image = plan.previous_output(row.name)
    source = quickest_packed(plan, row.inputs)
    events = memory.plane(height, width)
    by_block = _plan_throttles(plan, row, events)
    if own_controls:
        channels = own_controls.channels
        controls = memory.scratch(height // 2, width // 2, channels, padded(channels))
        own = currents_pass(plan, own_controls, inputs_of(plan, own_controls), controls)
    else:
        controls = plan.outputs[row.controls]
        own = Pass(controls.height, [])

    throttles = memory.scratch(height // 2, width // 2)
    blending = float(row.activity_upsampling == "bilinear")
    filtered = memory.ring(2, height, width)
    filtering = _filtering(plan, row, filtered, source, controls)
    spreading = SpreadThrottle(throttles, by_block, blending)
    update = UpdateImage(image, events, filtered, controls, throttles)
    plan.passes.append(own.then(filtering, spreading, update))
    plan.outputs[row.name] = image


def _filtering(
    plan: Plan, row: ImageLayer, filtered: Plane, source: Plane, controls: Plane
) -> FilterImage:
    by_tap = pad(plan.weights[f"{row.name}.weight"].transpose(2, 3, 1, 0), padded(row.channels))
    in_pairs = is_paired(source)
    levels, scales = for_real_values(by_tap, in_pairs=in_pairs)
    by_vector = levels.reshape(-1, len(scales) // LANES, LANES).swapaxes(0, 1)
    return FilterImage(
        filtered,
        source,
        gains=controls.part(Control.FILTER_GAINS, row.channels),
        weights=plan.memory.constants(by_vector, levels.dtype),
        scales=plan.memory.constants(scales),
        kernel=row.kernel,
        source_pixel=source.pixel,
        half_like=Vector(LANES, _HALF_PIXELS_AT_ONCE, "int32" if in_pairs else "float32"),
    )


def _plan_throttles(plan: Plan, row: ImageLayer, events: Plane) -> Plane:
    """Fills `events` on the way."""
    size = events.height // ACTIVITY_BLOCK, events.width // ACTIVITY_BLOCK
    voxels = plan.outputs[VOXELS]
    blocks = plan.memory.plane(*size)
    plan.fill(blocks, [SumActivity(blocks, events, voxels, voxels.channels)])
    throttles = plan.memory.plane(*size)
    throttle = Throttle(throttles, blocks, float(row.full_activity))
    plan.passes.append(Pass(throttles.height, [throttle]))
    return throttles
