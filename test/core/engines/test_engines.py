import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evsnn_core import load_model
from evsnn_core.engines import create_engine
from evsnn_core.network.architectures import ARCHITECTURES
from evsnn_core.network.graph import VOXELS, Graph, Layer, Neuron, Residual, Source
from evsnn_core.network.model import Model
from evsnn_core.network.released import from_released
from support import engine_state, needs_training_extra, random_model, shared


def random_voxels(seed, steps, height, width, channels):
    rng = np.random.default_rng(seed)
    shape = (steps, height, width, channels)
    return (rng.integers(-8, 9, shape) / 4 * (rng.random(shape) < 0.4)).astype(np.float32)


def assert_engines_agree(model, height, width):
    """Each step starts from one state, so that a spike on the threshold cannot snowball."""
    needs_training_extra()
    sparse, dense = (create_engine(model, height, width, name) for name in ("sparse", "dense"))
    fired = 0
    for voxels in random_voxels(1, 4, height, width, model.graph.input_channels):
        for name, part in engine_state(sparse, model.graph).items():
            dense.write(name, part)
        ours = sparse.step(voxels)
        theirs = dense.step(voxels)
        np.testing.assert_array_equal(ours.spike_counts, theirs.spike_counts)
        slack = 1e-3 + 1e-5 * abs(theirs.image).max()  # Neurons without a leak grow large.
        np.testing.assert_allclose(ours.image, theirs.image, rtol=1e-3, atol=slack)
        for name, state in engine_state(sparse, model.graph).items():
            np.testing.assert_allclose(state, dense.read(name), rtol=1e-3, atol=1e-3, err_msg=name)
        fired += ours.spike_counts.sum()
    assert fired or not model.graph.spiking_layers


@pytest.mark.parametrize("engine_name", ["sparse", "dense"])
@pytest.mark.parametrize("network", ["evsnn", "pa-evsnn"])
def test_engines_reproduce_the_released_code(network, engine_name):
    if engine_name == "dense":
        needs_training_extra()
    architecture, weights = from_released(np.load(shared(f"reference/{network}-weights.npz")))
    model = Model(architecture.graph, architecture.input, weights)
    golden = np.load(shared(f"reference/{network}-run.npz"))
    engine = create_engine(model, 24, 32, engine_name)
    for voxels, image, counts in zip(
        golden["bins"], golden["images"], golden["spike_counts"], strict=True
    ):
        output = engine.step(voxels[..., None])
        np.testing.assert_array_equal(output.spike_counts, counts)
        np.testing.assert_allclose(output.image, image, rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_engines_agree_on_each_architecture(name):
    graph = ARCHITECTURES[name]().graph
    assert_engines_agree(random_model(graph), graph.size_multiple, 3 * graph.size_multiple)


@given(
    network=st.sampled_from(["evsnn", "pa-evsnn"]),
    neuron_and_skip=st.sampled_from(
        [
            *itertools.product(["if", "lif", "plif"], ["concat", "add", "or", "iand"]),
            ("relu", "concat"),
            ("relu", "add"),
        ]
    ),
    mp_neuron=st.sampled_from(["mp_if", "mp_lif", "mp_plif", "amp", None]),
    encoders=st.integers(2, 4),
    residual_blocks=st.integers(0, 2),
    reset=st.sampled_from(["subtract", "zero"]),
    shared_membrane=st.booleans(),
)
@settings(max_examples=80)
def test_engines_agree_on_the_papers_variants(network, neuron_and_skip, **options):
    neuron, skip = neuron_and_skip
    graph = ARCHITECTURES[network](channels=3, neuron=neuron, skip=skip, **options).graph
    assert_engines_agree(random_model(graph), 16, 32)


@pytest.mark.parametrize(
    ("merge", "expected"), [("add", [0, 1, 1, 2]), ("or", [0, 1, 1, 1]), ("iand", [0, 0, 1, 0])]
)
def test_skips_follow_table_3(merge, expected):
    spiking = (Layer(name, (Source(VOXELS),), 1, 1, neuron=Neuron("if")) for name in "ab")
    graph = Graph(2, (*spiking, Layer("out", (Source("a"), Source("b")), 1, 1, merge=merge)))
    values = {"a.weight": [1, 0], "b.weight": [0, 1], "out.weight": [1]}
    weights = {name: np.float32(value).reshape(1, -1, 1, 1) for name, value in values.items()}
    engine = create_engine(Model(graph, random_model(graph).input, weights), 1, 4)
    assert engine.step(np.float32([[[0, 0], [0, 1], [1, 0], [1, 1]]])).image.tolist() == [expected]


def test_engines_agree_on_the_shipped_model(model):
    assert_engines_agree(model, 48, 80)


@given(
    channels=st.tuples(st.integers(3, 70), st.integers(1, 40)),
    kernels=st.tuples(st.integers(1, 7), st.sampled_from([1, 3, 5, 7])),
    upsample=st.sampled_from(["nearest", "bilinear"]),
    reset=st.sampled_from(["subtract", "zero"]),
    merge=st.sampled_from(["concat", "add"]),
    size=st.tuples(st.sampled_from([1, 2, 5, 9, 35]), st.integers(2, 7)),
)
def test_engines_agree_on_unusual_rows(channels, kernels, upsample, reset, merge, size):
    wide, narrow = channels
    any_kernel, odd_kernel = kernels
    lif = Neuron("lif", threshold=0.5, reset=reset)
    voxels = Source(VOXELS)
    mixed = (Source("down"), Source("leaky"), Source("mixed", previous=True), Source("leaky", True))
    rows = (
        Layer("down", (voxels,), wide, any_kernel, stride=2, bias=True, neuron=lif),
        Layer("leaky", (Source(VOXELS, pool=2),), wide, odd_kernel, neuron=Neuron("mp_lif", 4.0)),
        Layer("mixed", mixed, wide, 1, merge=merge, residual=Residual("down"), neuron=lif),
        Layer("up", mixed[:2], narrow, odd_kernel, merge=merge, upsample=upsample),
        Layer(
            "adapt",
            (Source("up"),),
            wide,
            1,
            residual=Residual("mixed", upsample),
            neuron=Neuron("amp"),
        ),
        Layer("out", (Source("adapt"), voxels), 1, 3),
    )
    assert_engines_agree(random_model(Graph(2, rows)), 2 * size[0], 2 * size[1])


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_any_number_of_threads_gives_the_same_state(name):
    model = load_model(name)
    states = []
    for threads in (1, 2, 7):
        engine = create_engine(model, 80, 32, threads=threads, exact=False)
        for voxels in random_voxels(4, 3, 80, 32, model.graph.input_channels):
            engine.step(voxels)
        states.append(
            np.concatenate([part.ravel() for part in engine_state(engine, model.graph).values()])
        )
    assert (states[0] == states).all()


def test_state_is_a_value(model):
    engine = create_engine(model, 32, 48)
    steps = random_voxels(2, 6, 32, 48, model.input.bins)

    def last_image(voxels):
        return [engine.step(step).image.copy() for step in voxels][-1]

    halfway = last_image(steps[:3])
    engine.mark("halfway")
    end = last_image(steps[3:])
    engine.reset()
    assert not np.array_equal(last_image(steps[3:]), end)
    engine.rewind("halfway")
    np.testing.assert_array_equal(last_image(steps[3:]), end)
    engine.reset()
    np.testing.assert_array_equal(last_image(steps[:3]), halfway)


def test_the_default_model_holds_exactly_without_events(model):
    engine = create_engine(model, 32, 48)
    steps = random_voxels(3, 3, 32, 48, model.input.bins)
    before = [engine.step(step).image.copy() for step in steps][-1]
    np.testing.assert_array_equal(engine.step(0 * steps[0]).image, before)


@pytest.mark.parametrize("name", ["pa-evsnn-rt", "evsnn", "pa-evsnn"])
def test_a_peek_gives_what_a_step_would_and_changes_nothing(name):
    model = load_model(name)
    engine = create_engine(model, 32, 48)
    first, second = random_voxels(4, 2, 32, 48, model.graph.input_channels)
    engine.step(first)
    before = engine_state(engine, model.graph)
    peeked = engine.peek(second)
    np.testing.assert_equal(engine_state(engine, model.graph), before)
    np.testing.assert_equal(peeked, engine.step(second))
