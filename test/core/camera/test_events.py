"""Converting a caller's arrays into events."""

import numpy as np
import pytest

from evsnn_core import Events
from evsnn_core.errors import RecordingError


@pytest.mark.parametrize("polarity", [[0, 1], [-1, 1], [False, True], [0.0, 1.0]])
def test_polarity_conventions_agree(polarity):
    assert Events.of([1, 2], [0, 0], [0, 0], polarity).polarity.tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("arrays", "named"),
    [
        (([1], [0], [0], [255]), "255"),
        (([0.5], [0], [0], [1]), "t_ns"),
        (([np.nan], [0], [0], [1]), "t_ns"),
        (([1], [-1], [0], [1]), "x must"),
        (([1], [0], [70_000], [1]), "70000"),
        (([1, 2], [0], [0], [1]), "one length"),
    ],
)
def test_bad_values_are_refused_by_name(arrays, named):
    with pytest.raises(RecordingError, match=named):
        Events.of(*arrays)
