"""Turns a model's rows into passes of line operations, for one input size."""

from __future__ import annotations

from collections import Counter

from evsnn_core.engines.folding import folded
from evsnn_core.engines.sparse.image_layers import plan_image_layer
from evsnn_core.engines.sparse.layers import plan_layer
from evsnn_core.engines.sparse.operations.neurons import Fire
from evsnn_core.engines.sparse.plan import Plan, add
from evsnn_core.lines import Operation, Pass
from evsnn_core.network.graph import Graph, ImageLayer, Layer
from evsnn_core.network.model import Model


def plan_step(model: Model, height: int, width: int, threads: int, *, exact: bool) -> Plan:
    plan = Plan(folded(model), height, width, threads, exact=exact)
    own_controls = _controls_of_last_row(plan.graph)
    for row in plan.graph.rows:
        if isinstance(row, ImageLayer):
            plan_image_layer(plan, row, own_controls if row is plan.graph.rows[-1] else None)
        elif row is not own_controls:
            plan_layer(plan, row)
    # Last, so that every row of this step has read the previous step's value.
    for name in plan.graph.remembered:
        kept = plan.previous_output(name)
        if kept is not plan.outputs[name]:
            copy = add(kept, plan.repeated(kept), plan.outputs[name])
            plan.passes.append(Pass(kept.height, [copy]))
    return plan


def _controls_of_last_row(graph: Graph) -> Layer | None:
    """The row before it, if that only steers image neurons and so needs no plane of its own."""
    *earlier, last = graph.rows
    if not isinstance(last, ImageLayer) or not isinstance(controls := earlier[-1], Layer):
        return None
    is_plain = controls.neuron is None and controls.name not in graph.remembered
    return controls if is_plain and controls.name == last.controls else None


def plan_peek(plan: Plan) -> tuple[list[Pass], set[str]]:
    """The same passes, except that new potentials which nothing reads again are thrown away.

    Those are nearly all of the state, so a peek need not copy it. Also gives their names.
    """
    charges = Counter(layer.membrane for layer in plan.graph.spiking_layers)
    untouched = {f"{membrane}.potential" for membrane, count in charges.items() if count == 1}

    def divert(operation: Operation) -> Operation:
        if not isinstance(operation, Fire):
            return operation
        kept = operation.potentials
        if not any(kept is plan.state[name] for name in untouched):
            return operation
        height, width, channels = kept.view().shape
        spare = plan.memory.scratch(height, width, channels, kept.pixel, kept.start.dtype)
        return operation._replace(new_potentials=spare)

    passes = [one._replace(operations=list(map(divert, one.operations))) for one in plan.passes]
    return passes, untouched
