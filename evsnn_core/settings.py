"""Every setting of a reconstruction, with its default, range and description.

The node's parameters and the command line's options are made from these.
"""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from evsnn_core.schema import Schema

DEFAULT_MODEL = "pa-evsnn-rt"
EngineName = Literal["sparse", "dense"]


class Settings(Schema, frozen=True):
    rate_hz: Annotated[float, Meta(ge=0.01, le=10_000, description="Frames a second.")] = 30.0
    events_per_frame: Annotated[
        int,
        Meta(ge=0, le=10**9, description="Give a frame every so many events; 0 goes by the rate."),
    ] = 0
    max_events_per_pixel: Annotated[
        float,
        Meta(
            ge=0.1, le=1000, description="A fuller window is fed to the network in several steps."
        ),
    ] = 3.0
    hot_pixel_filter: Annotated[
        bool, Meta(description="Mask pixels that keep firing while their neighbours do not.")
    ] = True
    hold: Annotated[
        bool,
        Meta(description="Keep the picture while events show only noise, and gather slow motion."),
    ] = True
    tone_time_s: Annotated[
        float, Meta(ge=0, le=60, description="Time constant of the black and white levels.")
    ] = 0.5
    engine: Annotated[EngineName, Meta(description="sparse (numba) or dense (needs torch).")] = (
        "sparse"
    )
    threads: Annotated[
        int, Meta(ge=0, le=64, description="Threads that make the pictures; 0 takes up to 4 cores.")
    ] = 0
    device: Annotated[
        str,
        Meta(
            pattern=r"^(cpu|cuda(:\d+)?)$",
            description="cpu, or cuda or cuda:N for a GPU (needs torch).",
        ),
    ] = "cpu"
    every_bin: Annotated[
        bool, Meta(description="Give a frame for every bin, if the model takes one bin a step.")
    ] = False
    binning: Annotated[
        int,
        Meta(ge=0, le=16, description="Join this many pixels each way; 0 lets a live node choose."),
    ] = 0
    crop: Annotated[
        str,
        Meta(
            pattern=r"^(\d{1,4}x\d{1,4}\+\d{1,4}\+\d{1,4})?$",
            description="Use only this part of the sensor: WxH+LEFT+TOP.",
        ),
    ] = ""
    trigger: Annotated[
        Literal["none", "rising", "falling"],
        Meta(description="Give a frame at each rising or falling hardware trigger; or none."),
    ] = "none"
    mend_events: Annotated[
        bool,
        Meta(description="Correct flicker, illumination, threshold ratio, packet loss and lag."),
    ] = True
    fuse_frames: Annotated[
        bool, Meta(description="Correct the picture by the camera's own frames, as a DAVIS has.")
    ] = False
    precision: Annotated[
        Literal["reduced", "float32"],
        Meta(description="reduced (16 bits where that is quicker), or float32."),
    ] = "reduced"
    invert_polarity: Annotated[
        bool, Meta(description="Swap ON and OFF, for a camera that reports them the other way.")
    ] = False


LIVE_SETTINGS = (
    "rate_hz",
    "events_per_frame",
    "max_events_per_pixel",
    "hot_pixel_filter",
    "hold",
    "tone_time_s",
)
"""These can change while a stream runs."""
