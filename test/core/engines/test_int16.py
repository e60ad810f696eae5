import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evsnn_core import Reconstructor, Settings, load_model
from evsnn_core.engines import create_engine
from evsnn_core.engines.sparse.packing import quantize
from evsnn_core.network.graph import VOXELS, Graph, Layer, Neuron, Source
from evsnn_core.network.model import shipped_models
from support import HEIGHT, WIDTH, correlation, joined, random_model


@given(
    st.integers(0, 99), st.integers(1, 3000), st.sampled_from([0, 0.01, 1, 50]), st.floats(-3, 3)
)
def test_no_set_of_spikes_can_overflow_a_sum(seed, synapses, spread, mean):
    weights = np.random.default_rng(seed).normal(mean, spread, (2, synapses, 16)).astype(np.float32)
    levels, scales = quantize(weights)
    assert levels.clip(0).sum(1).max() <= 32767 and levels.clip(None, 0).sum(1).min() >= -32767
    assert (abs(levels * scales - weights) <= 0.51 * scales).all()


@given(
    st.sampled_from([3, 32, 50, 200]),
    st.sampled_from([1, 24, 48, 64, 200]),
    st.sampled_from([1, 3, 5]),
    st.sampled_from([(None, 1), ("bilinear", 1), ("nearest", 1), (None, 2)]),
    st.booleans(),
)
@settings(max_examples=150)
def test_int16_sums_match_float_ones_even_when_every_neuron_fires(
    wide, outputs, kernel, resizing, all_fire
):
    upsample, stride = resizing
    rows = (
        Layer(
            "in",
            (Source(VOXELS),),
            wide,
            1,
            stride=2 if upsample else 1,
            bias=True,
            neuron=Neuron("lif"),
        ),
        Layer(
            "sum",
            (Source("in"),),
            outputs,
            kernel,
            stride,
            upsample=upsample,
            neuron=Neuron("mp_if"),
        ),
        Layer("out", (Source("sum"),), 1, 1, upsample="nearest" if stride == 2 else None),
    )
    model = random_model(Graph(1, rows))
    if all_fire:
        model.weights["in.bias"][...] = 999
        np.abs(model.weights["sum.weight"], model.weights["sum.weight"])
    voxels = np.random.default_rng(0).normal(size=(44, 14, 1)).astype(np.float32)
    sums = []
    for exact in (True, False):
        engine = create_engine(model, 44, 14, exact=exact)
        engine.step(voxels)
        sums.append(engine.read("sum.potential"))
    assert abs(sums[0] - sums[1]).max() <= 0.01 * abs(sums[0]).max()


@given(st.integers(0, 99), st.sampled_from([1, 30, 1e6]))
def test_voxels_in_fixed_point_give_the_same_currents_and_never_wrap_round(seed, size):
    graph = Graph(4, (Layer("out", (Source(VOXELS),), 1, 3),))
    model = random_model(graph)
    np.abs(model.weights["out.weight"], model.weights["out.weight"])
    voxels = np.random.default_rng(seed).uniform(0, size, (9, 21, 4)).astype(np.float32)
    reduced = create_engine(model, 9, 21, exact=False).step(voxels).image
    exact = create_engine(model, 9, 21).step(voxels).image
    at_limit = create_engine(model, 9, 21).step(voxels.clip(0, 127)).image
    assert (reduced <= 1.01 * exact).all()
    assert (reduced >= 0.99 * at_limit).all()


@pytest.mark.parametrize("name", shipped_models())
def test_the_default_precision_shows_the_scene_as_well_as_float32(name, views):
    reduced, exact = (
        Reconstructor(WIDTH, HEIGHT, load_model(name), Settings(precision=each)).push(joined(views))
        for each in ("reduced", "float32")
    )
    scores = [
        np.mean([correlation(a.image, b.image) for a, b in zip(run, views, strict=False)])
        for run in (reduced, exact)
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.02) and scores[0] > 0.4
