"""The protocols for scoring, and the windows and frames that each takes from a recording."""

from __future__ import annotations

import bisect
import itertools
import math
from typing import Literal, NamedTuple

from msgspec.structs import replace

from evsnn_core.camera.events import NS_PER_S
from evsnn_core.errors import RecordingError, SettingsError
from evsnn_core.io import Recording
from evsnn_core.pipeline.event_order import MAX_SILENCE_NS
from evsnn_core.pipeline.schedule import cut_gap
from evsnn_core.settings import Settings

_ONE_GIVEN_IN = 4
"""A model that fuses frames is given one reference in this many."""


class Cut(NamedTuple):
    """The part of a recording to score, in seconds from its start."""

    start_s: float = 0.0
    end_s: float = math.inf


class Protocol(NamedTuple):
    """The rules for scoring. docs/evaluation.md compares them."""

    name: str
    is_published: bool
    """Whether to do as papers do: one window between frames, no filters, the published cuts."""
    equalizes: bool
    """Whether both pictures' histograms are equalised before they are compared."""
    lpips_backbone: Literal["vgg", "alex"]
    warm_up_s: float
    """How long before a cut the network starts."""
    unscored_frames: int
    """How many frames the network is given to draw its first picture."""
    shows_last_frame: bool
    mean_over: Literal["frames", "sequences"]

    def adapt(self, settings: Settings) -> Settings:
        """Turn off what this protocol does not allow."""
        if not self.is_published:
            return settings
        if settings.max_events_per_pixel != Settings().max_events_per_pixel:
            raise SettingsError(
                f"the {self.name} protocol never splits a window; leave out max_events_per_pixel"
            )
        return replace(
            settings,
            mend_events=False,
            hold=False,
            hot_pixel_filter=False,
            max_events_per_pixel=1000.0,
        )


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol(
            name="equalized",
            is_published=False,
            equalizes=True,
            lpips_backbone="vgg",
            warm_up_s=0,
            unscored_frames=4,
            shows_last_frame=True,
            mean_over="frames",
        ),
        Protocol(
            name="paper",
            is_published=True,
            equalizes=True,
            lpips_backbone="vgg",
            warm_up_s=0,
            unscored_frames=1,
            shows_last_frame=True,
            mean_over="sequences",
        ),
        Protocol(
            name="evreal",
            is_published=True,
            equalizes=False,
            lpips_backbone="alex",
            warm_up_s=10,
            unscored_frames=1,
            shows_last_frame=False,
            mean_over="frames",
        ),
    )
}


class Schedule(NamedTuple):
    """What every contender must do on one recording. Frames are named by their index."""

    origin_ns: int
    """The time of the recording's first event or frame."""
    frames_ns: list[int]
    """The time of every reference frame."""
    shown: range
    """The frames that get a picture."""
    scored: list[int]
    given: range
    """The frames that a model may fuse. None of them is scored."""
    start_ns: int
    """The start of the first window."""
    ends_ns: list[int]
    """The end of each window."""


def plan(
    recording: Recording, protocol: Protocol, cut: Cut, *, gives_frames: bool = False
) -> Schedule:
    """Choose the frames to show and to score, and the windows that lead up to them."""
    frames_ns = [frame.t_ns for frame in recording.reference_frames()]
    first_event_ns = recording.first_event_ns()
    origin_ns = min(first_event_ns, frames_ns[0])
    seconds = [(t_ns - origin_ns) / NS_PER_S for t_ns in frames_ns]

    first_shown = bisect.bisect_left(seconds, cut.start_s - protocol.warm_up_s)
    available = len(seconds) if protocol.shows_last_frame else len(seconds) - 1
    shown = range(first_shown, bisect.bisect_right(seconds, cut.end_s, hi=available))
    first_in_cut = bisect.bisect_left(seconds, cut.start_s)
    first_scored = max(first_in_cut, first_shown + protocol.unscored_frames)
    given = shown[::_ONE_GIVEN_IN] if gives_frames else range(0)
    scored = [index for index in range(first_scored, shown.stop) if index not in given]
    if not scored:
        raise RecordingError(
            f"no frame is left to score: {len(shown)} of {len(seconds)} lie between "
            f"{cut.start_s:g} s and {cut.end_s:g} s, and {protocol.unscored_frames} warm up"
        )

    # After a cut, no earlier event may count. From the recording's start, every one does.
    start_ns = frames_ns[first_shown] - 1
    if first_shown == 0:
        start_ns = min(start_ns, first_event_ns)
    gaps = list(itertools.pairwise([start_ns, *frames_ns[shown.start : shown.stop]]))
    has_long_gap = any(end - start > MAX_SILENCE_NS for start, end in gaps)
    if first_event_ns >= frames_ns[-1] or has_long_gap:
        raise RecordingError(
            "frames and events do not cover the same time; are their clocks the same?"
        )
    if protocol.is_published:
        ends_ns = [end for _, end in gaps]
    else:
        ends_ns = [end for gap in gaps for end in cut_gap(*gap)]
    return Schedule(origin_ns, frames_ns, shown, scored, given, start_ns, ends_ns)
