"""The sparse engine on invalid input. `test_bounds_checks.py` runs these behind guard pages."""

import dataclasses

import numpy as np
import pytest

from evsnn_core import EvsnnError
from evsnn_core.engines import create_engine
from support import engine_state

HEIGHT = 32
WIDTH = 48
STATE_NAME = "head.potential"


@pytest.fixture
def engine(model):
    return create_engine(model, HEIGHT, WIDTH, threads=2, exact=False)


@pytest.fixture
def voxels():
    return np.random.default_rng(0).normal(size=(HEIGHT, WIDTH, 3)).astype(np.float32)


@pytest.mark.parametrize("method", ["step", "peek"])
@pytest.mark.parametrize(
    "region",
    [
        np.s_[0:48, 0:16],
        np.s_[0:16, 32:4096],
        np.s_[-16:16, 0:16],
        np.s_[16:0, 0:16],
        np.s_[16:16, 0:16],
        np.s_[0:16, 3:19],
        np.s_[0:32:2, 0:16],
        np.s_[0:16.0, 0:16],
        np.s_[0:16, 0],
        np.s_[0:16],
        np.s_[16:32, 16:48],
    ],
    ids=str,
)
def test_invalid_region_is_rejected_before_any_state_changes(model, engine, voxels, method, region):
    with pytest.raises(EvsnnError, match="region"):
        getattr(engine, method)(voxels, [np.s_[16:32, 32:48], region])
    assert not any(part.any() for part in engine_state(engine, model.graph).values())


def test_open_slices_extend_to_the_border(engine, voxels):
    expected = engine.peek(voxels, [np.s_[0:HEIGHT, 16:WIDTH]]).image
    np.testing.assert_array_equal(engine.peek(voxels, [np.s_[:, 16:]]).image, expected)
    assert expected[:, 16:].any() and not expected[:, :16].any()


@pytest.mark.parametrize("shape", [(WIDTH, HEIGHT, 3), (HEIGHT, WIDTH, 2), (HEIGHT, WIDTH), (0,)])
def test_voxels_of_wrong_shape_are_rejected(engine, shape):
    with pytest.raises(EvsnnError, match=r"voxels must have shape \(32, 48, 3\)"):
        engine.step(np.zeros(shape, np.float32))


def test_dtype_and_strides_of_voxels_do_not_matter(engine, voxels):
    voxels = voxels.round()
    expected = engine.peek(voxels).image
    for variant in (voxels.astype(np.int8), np.asfortranarray(voxels), voxels[::-1].copy()[::-1]):
        np.testing.assert_array_equal(engine.peek(variant).image, expected)


@pytest.mark.parametrize("value", [np.nan, np.inf, -3e38])
def test_reset_recovers_from_non_finite_voxels_and_state(model, engine, voxels, value):
    expected = engine.peek(voxels).image
    for name, shape in model.graph.state_shapes(HEIGHT, WIDTH).items():
        engine.write(name, np.full(shape, value if not np.isfinite(value) else 6e4, np.float32))
    for regions in ([], [np.s_[16:, 32:]], [np.s_[:16, :16]]):
        engine.step(np.full_like(voxels, value), regions)
    engine.reset()
    np.testing.assert_array_equal(engine.step(voxels).image, expected)


def test_write_rejects_wrong_shapes_and_unknown_names(engine):
    for values in (engine.read(STATE_NAME)[:1], np.zeros((99, 99, 99))):
        with pytest.raises(EvsnnError, match="must have shape"):
            engine.write(STATE_NAME, values)
    with pytest.raises(EvsnnError, match=f"{STATE_NAME}.* not 'tail'"):
        engine.read("tail")


def test_write_copies_a_transposed_view_of_the_state(model):
    engine = create_engine(model, 16, 16, threads=2, exact=False)
    name = f"{model.graph.rows[-1].name}.output"
    ramp = np.arange(256, dtype=np.float32).reshape(16, 16, 1)
    engine.write(name, ramp)
    engine.write(name, engine.read(name).swapaxes(0, 1))
    np.testing.assert_array_equal(engine.read(name), ramp.swapaxes(0, 1))


def test_weight_replaced_after_loading_is_rejected(model):
    modified = dataclasses.replace(model)
    modified.weights["head.weight"] = model.weights["head.weight"][:1]
    with pytest.raises(EvsnnError, match=r"head\.weight.* not of shape \(1, "):
        create_engine(modified, HEIGHT, WIDTH)


def test_float64_weights_give_the_same_output(model, engine, voxels):
    weights = {name: array.astype(np.float64) for name, array in model.weights.items()}
    widened = dataclasses.replace(model, weights=weights)
    assert {array.dtype for array in widened.weights.values()} == {np.dtype(np.float32)}
    output = create_engine(widened, HEIGHT, WIDTH, threads=2, exact=False).step(voxels)
    np.testing.assert_array_equal(output.image, engine.step(voxels).image)


def test_negative_thread_count_is_rejected(model):
    with pytest.raises(EvsnnError, match="threads must be at least 1, not -1"):
        create_engine(model, HEIGHT, WIDTH, threads=-1)
