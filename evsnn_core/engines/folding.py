"""Rewrites a model so that it computes the same with less work. Both engines run the result."""

from __future__ import annotations

import dataclasses

import numpy as np
from msgspec.structs import replace

from evsnn_core.network.graph import NORM_EPSILON, NORM_PARTS, Graph, Layer, Residual
from evsnn_core.network.model import Model


def folded(model: Model) -> Model:
    return _fold_last_row(_fold_norms(model))


def _fold_norms(model: Model) -> Model:
    """Move each batch norm into the weights and the bias of the convolution before it."""
    weights = dict(model.weights)
    changed = []
    for layer in model.graph.layers:
        if not layer.norm:
            continue
        name = layer.name
        scale, shift, mean, variance = (weights.pop(f"{name}.norm.{part}") for part in NORM_PARTS)
        gain = (scale / np.sqrt(variance + NORM_EPSILON)).astype(np.float32)
        bias = weights[f"{name}.bias"] if layer.bias else 0
        weights[f"{name}.weight"] = weights[f"{name}.weight"] * gain[:, None, None, None]
        weights[f"{name}.bias"] = (bias - mean) * gain + shift
        changed.append(replace(layer, norm=False, bias=True))
    return dataclasses.replace(model, graph=_with_layers(model.graph, changed), weights=weights)


def _fold_last_row(model: Model) -> Model:
    """Apply a final 1x1 convolution of a sum to the weights of the sum's second term.

    PA-EVSNN ends so. That term, its last aggregation, then needs only one channel.
    """
    term = _foldable_term(model.graph)
    if term is None:
        return model
    last = model.graph.layers[-1]
    weights = dict(model.weights)
    mixing = weights[f"{last.name}.weight"][:, :, 0, 0]
    weights[f"{term.name}.weight"] = np.tensordot(mixing, weights[f"{term.name}.weight"], 1)
    if term.bias:
        weights[f"{term.name}.bias"] = np.tensordot(mixing, weights[f"{term.name}.bias"], 1)
    other_terms = (last.inputs[0], *last.inputs[2:])
    changed = [
        replace(term, channels=1),
        replace(last, inputs=other_terms, residual=Residual(term.name)),
    ]
    return dataclasses.replace(model, graph=_with_layers(model.graph, changed), weights=weights)


def _foldable_term(graph: Graph) -> Layer | None:
    """Find the second term of the last row's sum, if it is linear and nothing else reads it."""
    if graph.layers != graph.rows:
        return None
    last = graph.layers[-1]
    mixes_a_sum = last.merge == "add" and last.kernel == last.stride == 1 and len(last.inputs) >= 3
    if not mixes_a_sum or last.upsample or last.residual or last.neuron:
        return None
    source = last.inputs[1]
    reads = [one.name for layer in graph.layers for one in layer.inputs]
    reads += [layer.residual.name for layer in graph.layers if layer.residual]
    if source.previous or source.pool > 1 or reads.count(source.name) > 1:
        return None
    term = next((layer for layer in graph.layers if layer.name == source.name), None)
    if term is None or term.neuron or term.residual:
        return None
    return term


def _with_layers(graph: Graph, layers: list[Layer]) -> Graph:
    """Put each of the layers in the place of the row with its name."""
    by_name = {layer.name: layer for layer in layers}
    rows = tuple(by_name.get(row.name, row) for row in graph.rows)
    return Graph(graph.input_channels, rows)
