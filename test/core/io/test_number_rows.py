import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evsnn_core.io.readers.number_rows import parse_rows


@given(st.integers(0, 999), st.sampled_from(["{:.6f}", "{:+.3f}", "{:.9f}", "{:.18e}", "{!r}"]))
def test_numbers_are_those_that_loadtxt_reads(seed, form):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(30, 4)) * 10.0 ** rng.integers(-4, 10, (30, 4))
    lines = [" ".join(map(form.format, row)) for row in values.tolist()]
    rows = parse_rows("\n".join(lines), 4)
    for index, expected in enumerate(np.loadtxt(lines).T):
        np.testing.assert_array_max_ulp(rows.column(index), expected, 1)


@given(st.integers(0, 999))
def test_epoch_seconds_that_savetxt_wrote_come_back_to_the_bit(seed):
    times = 1.7e9 + np.random.default_rng(seed).integers(10**15, size=50) / 1e6
    rows = parse_rows("\n".join(f"{one:.18e}" for one in times), 1)
    np.testing.assert_array_equal(rows.column(0), times)


@given(st.lists(st.integers(-(2**62), 2**62), min_size=1))
def test_whole_numbers_keep_every_digit(numbers):
    assert parse_rows("\n".join(map(str, numbers)), 1).column(0).tolist() == numbers


def is_number(cell):
    try:
        float(cell)
    except ValueError:
        return False
    return True


@settings(max_examples=300)
@given(st.text("0019  \n\n.e+-#xé", max_size=30))
def test_a_line_is_a_row_if_python_reads_two_numbers_in_it(text):
    lines = [line.partition("#")[0].split() for line in text.split("\n")]
    sound = [cells for cells in lines if len(cells) == 2 and all(map(is_number, cells))]
    rows = parse_rows(text, 2)
    assert len(rows.column(0)) == len(sound)
    assert rows.bad_line_count == sum(map(bool, lines)) - len(sound)


@pytest.mark.parametrize(
    "cell", ["nan", "-inf", "infinity", "1e400", "1e-400", ".5", "5.", "1" * 30]
)
def test_odd_numbers_read_as_in_python(cell):
    np.testing.assert_allclose(parse_rows(cell, 1).column(0), [float(cell)], rtol=1e-15)


@pytest.mark.parametrize("cell", ["1nan", "nan30", "0.inf", "infinite"])
def test_a_word_that_is_joined_to_more_is_no_number(cell):
    assert parse_rows(cell, 1).bad_line_count == 1


def test_a_number_just_off_a_half_rounds_to_the_pixel_that_python_gives():
    halves = np.arange(4096) + 0.5
    values = np.concatenate([np.nextafter(halves, 0), halves, np.nextafter(halves, 5000)])
    column = parse_rows("\n".join(map(repr, values.tolist())), 1).column(0)
    np.testing.assert_array_equal(np.rint(column), np.rint(values))
