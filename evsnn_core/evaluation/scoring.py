"""Scores contenders side by side in one pass over a sequence, keeping only a few pictures."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from evsnn_core.arrays import Bytes, Doubles, Floats
from evsnn_core.camera.events import NS_PER_S
from evsnn_core.evaluation.contenders import Contender, ModelContender
from evsnn_core.evaluation.metrics import Scorer, Scores, flicker, mean_scores
from evsnn_core.evaluation.protocols import Cut, Protocol, plan
from evsnn_core.io import Recording
from evsnn_core.nn.temporal import estimate_flow

Progress = Callable[[Iterable[Any], int], Iterable[Any]]
"""Wraps items in a progress bar, given their count."""

_SAMPLES = 6
"""How many moments of each sequence the report shows pictures of."""


class Track(NamedTuple):
    """The results of one contender on one sequence."""

    frames: list[Scores | None]
    """The scores of each frame that was shown, the warm-up included."""
    scored: list[Scores]
    samples: list[Bytes]
    energy: dict[str, Any]


class Result(NamedTuple):
    """The results of all contenders on one sequence."""

    name: str
    times_s: list[float]
    sample_times_s: list[float]
    references: list[Bytes]
    tracks: dict[str, Track]


class _Moment(NamedTuple):
    """One reference frame, and what is done with the pictures for it."""

    truth: Doubles
    flow: Floats | None
    """The motion since the reference before, unless this is the first."""
    is_given: bool
    is_scored: bool
    is_sampled: bool


class _Judge:
    """Scores one contender's pictures in order, and fills in its track."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._previous_pair: tuple[Doubles, Doubles] | None = None
        self.track = Track(frames=[], scored=[], samples=[], energy={})

    def add(self, image: Bytes | None, moment: _Moment) -> None:
        if image is None or moment.is_given:
            self.track.frames.append(None)
            self._previous_pair = None
            return
        pair = self._scorer.prepare(image), moment.truth
        scores = self._scorer.compare(*pair)
        if moment.flow is not None and self._previous_pair is not None:
            scores = scores._replace(flicker=flicker(pair, self._previous_pair, moment.flow))
        self._previous_pair = pair
        self.track.frames.append(scores)
        if moment.is_scored:
            self.track.scored.append(scores)
        if moment.is_sampled:
            self.track.samples.append(image)


def score_sequence(
    name: str,
    recording: Recording,
    contenders: Sequence[Contender],
    scorer: Scorer,
    cut: Cut,
    progress: Progress,
) -> Result:
    fuses = any(isinstance(one, ModelContender) and one.settings.fuse_frames for one in contenders)
    schedule = plan(recording, scorer.protocol, cut, gives_frames=fuses)
    shown = schedule.shown
    scored = set(schedule.scored)
    places = np.linspace(0, len(scored) - 1, _SAMPLES).round().astype(int)
    sampled = {schedule.scored[place] for place in places}

    entries = [contender.enter(name, recording, schedule) for contender in contenders]
    judges = [_Judge(scorer) for _ in contenders]
    tracks = {one.name: judge.track for one, judge in zip(contenders, judges, strict=True)}
    result = Result(name, times_s=[], sample_times_s=[], references=[], tracks=tracks)

    references = itertools.islice(recording.reference_frames(), shown.start, shown.stop)
    side_by_side = zip(shown, references, *(entry.images for entry in entries), strict=True)
    previous: Bytes | None = None
    for index, reference, *images in progress(side_by_side, len(shown)):
        moment = _Moment(
            truth=scorer.prepare(reference.image),
            flow=None if previous is None else estimate_flow(reference.image, previous),
            is_given=index in schedule.given,
            is_scored=index in scored,
            is_sampled=index in sampled,
        )
        for judge, image in zip(judges, images, strict=True):
            judge.add(image, moment)
        t_s = (reference.t_ns - schedule.origin_ns) / NS_PER_S
        result.times_s.append(t_s)
        if moment.is_sampled:
            result.sample_times_s.append(t_s)
            result.references.append(reference.image)
        previous = reference.image

    for judge, entry in zip(judges, entries, strict=True):
        if entry.activity:
            judge.track.energy.update(entry.activity.figures())
    return result


def overall_scores(results: Sequence[Result], contender: str, protocol: Protocol) -> Scores:
    """Average one contender's scores over all sequences, as the protocol says."""
    by_sequence = [result.tracks[contender].scored for result in results]
    if protocol.mean_over == "sequences":
        return mean_scores([mean_scores(frames) for frames in by_sequence])
    return mean_scores([scores for frames in by_sequence for scores in frames])
