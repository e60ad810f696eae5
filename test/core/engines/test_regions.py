"""Stepping only the regions in which something moves."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from evsnn_core import Events, Reconstructor, Settings, load_model
from evsnn_core.engines import create_engine
from evsnn_core.pipeline.preprocessing.regions import find_active_regions
from support import HEIGHT, WIDTH, correlation, engine_state, joined

SIZE = 64, 96


def span(tiles):
    ends = st.lists(st.integers(0, tiles), min_size=2, max_size=2, unique=True).map(sorted)
    return ends.map(lambda pair: slice(16 * pair[0], 16 * pair[1]))


@settings(max_examples=4)
@given(regions=st.lists(st.tuples(span(4), span(6)), min_size=3, max_size=3))
def test_a_region_is_stepped_as_a_picture_of_its_own_whatever_ran_before(regions):
    model = load_model()
    random = np.random.default_rng(0)
    whole = create_engine(model, *SIZE, threads=2, exact=False)
    for region in [(), *[[one] for one in regions], ()]:
        voxels = random.normal(0, 1, (*SIZE, 3)).astype("f4")
        whole.peek(voxels, regions[:1])
        rows, columns = region[0] if region else np.s_[0:64, 0:96]
        alone = create_engine(model, *voxels[rows, columns].shape[:2], threads=1, exact=False)
        expected = {name: part.copy() for name, part in engine_state(whole, model.graph).items()}
        parts = {}
        for name, part in expected.items():
            scale = SIZE[0] // len(part)
            cut = (slice(one.start // scale, one.stop // scale) for one in (rows, columns))
            parts[name] = part[tuple(cut)]
            alone.write(name, parts[name])
        counts = alone.step(voxels[rows, columns]).spike_counts
        np.testing.assert_array_equal(whole.step(voxels, region).spike_counts, counts)
        for name, part in parts.items():
            part[...] = alone.read(name)
            np.testing.assert_allclose(whole.read(name), expected[name], atol=1e-5, err_msg=name)


@given(is_active=arrays(bool, (12, 20), fill=st.just(False)))
def test_regions_hold_every_active_tile_and_its_neighbours_once(is_active):
    covered = np.zeros((12 * 16, 20 * 16), int)
    for region in (regions := find_active_regions(is_active)):
        covered[region] += 1
    tiles = covered[::16, ::16]
    assert tiles.max() <= 1
    for row, column in np.argwhere(is_active) if regions else []:
        assert tiles[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].all()


def test_two_far_tiles_get_a_box_each():
    is_active = np.zeros((12, 20), bool)
    is_active[0, 3] = True
    is_active[8, 15] = True
    assert find_active_regions(is_active) == [np.s_[0:32, 32:80], np.s_[112:160, 224:272]]


def test_a_small_scene_on_a_large_sensor_is_drawn_without_touching_far_neurons(model, views):
    t_ns, x, y, polarity = joined(views).arrays
    events = Events.of(t_ns, x + 300, y + 200, polarity)
    images = []
    for threads in (1, 2):
        reconstructor = Reconstructor(636, 470, model, Settings(threads=threads))
        images.append(reconstructor.push(events)[-1].image)
    seen = images[0][200 : 200 + HEIGHT, 300 : 300 + WIDTH]
    assert correlation(seen, views[-2].image) > 0.7
    np.testing.assert_array_equal(*images)
    potentials = reconstructor.stages.engine.read("head.potential")
    assert potentials[110:120, 160:180].any() and not potentials[:40].any()
