"""Wrong arguments to the Python API give the right result or an error that names them."""

import numpy as np
import pytest

from evsnn_core import Events, EvsnnError, Reconstructor, Settings, load_model, open_recording
from evsnn_core.camera.packets import Packet
from evsnn_core.pipeline.offline import reconstruct
from file_writers import columns
from support import (
    HEIGHT,
    MS,
    WIDTH,
    all_events,
    assert_same_events,
    assert_same_frames,
    joined,
    random_events,
)


@pytest.fixture(scope="module")
def scene(views):
    return joined(views[:4])


def push_batches(model, batches, size=(WIDTH, HEIGHT)):
    reconstructor = Reconstructor(*size, model)
    frames = [frame for batch in batches for frame in reconstructor.push(batch)]
    return frames + reconstructor.flush()


@pytest.mark.parametrize("value", [0, 2, -128])
def test_constructor_rejects_polarity_other_than_plus_or_minus_one(scene, value):
    polarity = np.where(scene.polarity > 0, 1, value).astype(np.int8)
    with pytest.raises(EvsnnError, match=f"polarity must be -1 or 1, not {value}; Events.of"):
        Events(scene.t_ns, scene.x, scene.y, polarity)


@pytest.mark.parametrize("method", ["push", "feed"])
@pytest.mark.parametrize("mutation", ["polarity", "length"])
def test_events_mutated_after_construction_are_rejected(model, method, mutation):
    events = random_events(0, 2000)
    if mutation == "polarity":
        events.polarity.clip(0, out=events.polarity)
    else:
        events.x.resize(1, refcheck=False)
    argument = events if method == "push" else Packet(events, WIDTH, HEIGHT)
    with pytest.raises(EvsnnError, match=mutation):
        list(getattr(Reconstructor(WIDTH, HEIGHT, model), method)(argument))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Events([1], [0], [0], [1]), "t_ns must be an array of int64, not list"),
        (lambda: Events.of(1, 0, 0, 1), r"t_ns must be a 1-D .* shape \(\)"),
        (lambda: Events.of([1], [0], [0]), "polarity must be a 1-D .* not None"),
        (lambda: Events.of([1], ["a"], [0], [1]), "x must be a 1-D array of real numbers"),
        (lambda: Events.of([2**70], [0], [0], [1]), "t_ns must be a 1-D array of real numbers"),
        (lambda: Events.of([[1, 2], [3]]), "rectangular"),
        (lambda: Events.of(np.zeros((9, 3))), r"N x 4 array; found float64 of shape \(9, 3\)"),
        (lambda: Events.of([1], [0], [0], [1], columns="txyp"), "only to a numeric N x 4"),
        (lambda: random_events(0, 5)[2], "a slice, a 1-D mask or 1-D indices, not 2"),
        (lambda: Reconstructor(8, 8, Settings()), "not Settings .* pass it as settings="),
        (lambda: Reconstructor(8, 8, None), "model must be a Model, a name or a path"),
        (lambda: Reconstructor(8, 8, settings={}), "settings must be of type Settings, not dict"),
        (lambda: Reconstructor(8.5, 8), "width must be an integer, not float 8.5"),
        (lambda: Reconstructor(8, "8"), "height must be an integer, not str"),
        (lambda: Reconstructor(8, 8, at_ns=5), "at_ns must be of type Iterable"),
        (lambda: Reconstructor(8, 8, at_ns=[1, np.nan]), "at_ns must be a finite number"),
        (lambda: Reconstructor(8, 8, origin_ns=2**63), "origin_ns must be a finite number"),
        (lambda: Reconstructor(8, 8).configure({"hold": False}), "of type Settings, not dict"),
        (lambda: Reconstructor(8, 8).advance_to(np.inf), "t_ns must be a finite number"),
        (lambda: Reconstructor(8, 8, cued=True).cue(np.nan), "t_ns must be a finite number"),
        (lambda: Reconstructor(8, 8).event_signs(0), "frame must be of type Frame"),
        (lambda: Reconstructor(8, 8).push(None), "N x 4 array; found object"),
        (lambda: load_model(Settings()), "name_or_path must be of type str or PathLike"),
        (lambda: open_recording(None), "path must be of type str or PathLike"),
        (lambda: open_recording("a.bag", size="8x8"), r"size must be \(width, height\)"),
    ],
)
def test_invalid_argument_is_named(call, message):
    with pytest.raises(EvsnnError, match=message):
        call()


def test_numpy_integers_are_accepted_as_sizes_and_times(model, scene):
    def run(integer):
        origin_ns = integer(scene.t_ns[0])
        reconstructor = Reconstructor(
            np.uint8(WIDTH), np.uint8(HEIGHT), model, Settings(rate_hz=29.97), origin_ns=origin_ns
        )
        return reconstructor.push(scene) + reconstructor.advance_to(origin_ns + 200 * MS)

    assert len(run(int)) == 5
    assert_same_frames(run(np.int64), run(int))


def test_model_repr_is_one_short_line(model):
    assert f"parameters={model.graph.parameters}" in repr(model)
    assert len(repr(model)) < 80 and "\n" not in repr(model)


@pytest.mark.parametrize("order", ["txyp", "xytp", "xypt"])
@pytest.mark.parametrize("unit", ["s", "us"])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_matrix_is_read_as_its_npy_file_is(scene, tmp_path, order, unit, is_transposed):
    by_role = dict(zip("txyp", columns(scene), strict=True))
    by_role["t"] = by_role["t"] / 1e6 if unit == "s" else by_role["t"]
    matrix = np.stack([by_role[role] for role in order], axis=0 if is_transposed else 1)
    np.save(tmp_path / "events.npy", matrix)
    assert_same_events(Events.of(matrix), all_events(tmp_path / "events.npy"))
    assert_same_events(Events.of(matrix), scene)


@pytest.mark.parametrize("batch_size", [4, 333, 10**6])
def test_frames_do_not_depend_on_how_a_matrix_is_divided(model, scene, batch_size):
    scene = scene[:6000]
    matrix = np.column_stack(columns(scene))
    batches = [matrix[:0], *np.split(matrix, range(batch_size, len(matrix), batch_size))]
    assert_same_frames(push_batches(model, batches), push_batches(model, [scene]))


def test_buffered_rows_precede_later_events_and_are_flushed(model, scene):
    rows = np.column_stack(columns(scene[:500]))
    assert_same_frames(push_batches(model, [rows]), push_batches(model, [scene[:500]]))
    assert_same_frames(push_batches(model, [rows, scene[500:]]), push_batches(model, [scene]))


def test_ambiguous_matrix_needs_explicit_columns():
    matrix = np.array([[1, 0, 1, 1], [2, 1, 1, 1]])
    with pytest.raises(EvsnnError, match=r"2 x 4 array.*Events.of\(array, columns="):
        Events.of(matrix)
    events = Events.of(matrix, columns="t,y,x,p", time_unit="ms")
    assert_same_events(events, Events.of([MS, 2 * MS], [1, 1], [0, 1], [1, 1]))


@pytest.mark.parametrize("size", [(96, 72), (72, 96), (50, 48)])
@pytest.mark.parametrize("interface", ["push", "recording"])
def test_swapped_width_and_height_are_rejected_with_both_sizes(model, size, interface):
    width, height = size
    events = random_events(1, 5000, width, height)
    message = f"outside the {height}x{width} sensor: the stream spans {width}x{height}.* swapped"
    with pytest.raises(EvsnnError, match=message):
        if interface == "push":
            push_batches(model, [events], (height, width))
        else:
            list(reconstruct(Reconstructor(height, width, model), [Packet(events, height, width)]))


def test_too_small_a_size_is_reported_once_with_both_sizes(model, caplog):
    events = random_events(1, 5000, 96, 72)
    assert push_batches(model, [events[:2500], events[2500:]], (88, 66))
    assert caplog.text.count("outside the 88x66 sensor: the stream spans 96x72") == 1


def test_events_marked_as_off_sensor_are_dropped_and_counted(model, scene, caplog):
    marked = Events.of(*scene.arrays)
    marked.x[1::5] = 65535
    reconstructor = Reconstructor(WIDTH, HEIGHT, model)
    frames = reconstructor.push(marked) + reconstructor.flush()
    assert_same_frames(frames, push_batches(model, [marked[marked.x < WIDTH]]))
    assert (reconstructor.losses.outside_sensor, caplog.text) == (len(marked.x[1::5]), "")


@pytest.mark.parametrize("size", [(WIDTH, HEIGHT), (16, 16)])
def test_iterator_cannot_resume_after_a_resize(model, scene, size):
    reconstructor = Reconstructor(WIDTH, HEIGHT, model)
    frames = reconstructor.stream(scene)
    next(frames)
    reconstructor.resize(*size)
    with pytest.raises(EvsnnError, match="after a reset or a resize"):
        next(frames)


def test_failed_resize_keeps_the_previous_size(model):
    reconstructor = Reconstructor(WIDTH, HEIGHT, model, Settings(crop="64x64+0+0"))
    with pytest.raises(EvsnnError, match="crop"):
        reconstructor.resize(32, 32)
    assert (reconstructor.width, reconstructor.height) == (WIDTH, HEIGHT)
