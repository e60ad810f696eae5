"""The stages turn a window into an image: the stage chain, the network, and tone mapping."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evsnn_core.arrays import Bytes, Floats, Integers
from evsnn_core.camera.events import NS_PER_S, Events
from evsnn_core.camera.framing import Framing
from evsnn_core.camera.voxel import VoxelGrid
from evsnn_core.engines import Output, Region, automatic_threads, create_engine
from evsnn_core.network.model import Model
from evsnn_core.pipeline.chain import StageChain
from evsnn_core.pipeline.event_order import NEVER_NS
from evsnn_core.pipeline.schedule import Purpose, Window
from evsnn_core.pipeline.tone import Exposure, Tone
from evsnn_core.settings import Settings

_BEFORE_STEP = "before the last step"
_AFTER_STEP = "after it"


class Picture(NamedTuple):
    """An 8-bit image, with the work that the network has done since the one before."""

    t_ns: int
    image: Bytes
    steps: int
    spike_rates: dict[str, float]


class Stages:
    """Runs the stages in order. Only steps change what they remember, and look-aheads do not.

    The paper's networks redraw their picture from each window, which a few milliseconds of events
    cannot fill. So their look-ahead does the last step again, with the new events added.
    """

    def __init__(
        self,
        model: Model,
        settings: Settings,
        framing: Framing,
        disabled_stages: Collection[str] = (),
    ) -> None:
        self._disabled_stages = disabled_stages
        self._model = model
        self._settings = settings
        self._framing = framing
        graph = model.graph
        threads = settings.threads or automatic_threads()
        self._grid = VoxelGrid(
            framing.width, framing.height, model.input.bins, graph.size_multiple, threads
        )
        height, width = self._grid.net.shape
        self.engine = create_engine(
            model,
            height,
            width,
            settings.engine,
            settings.threads,
            settings.device,
            exact=settings.precision == "float32",
        )
        self._neurons = np.array(graph.neuron_counts(height, width))
        self.reset()

    def reset(self) -> None:
        self.engine.reset()
        self.chain = StageChain(
            self._model,
            self._settings,
            self._framing,
            self._grid,
            self.engine,
            self._disabled_stages,
        )
        self._tone = Tone(self._model.output, self._settings.tone_time_s)
        self._untoned: Floats | None = np.zeros_like(self._grid.net[self._grid.sensor])
        """The network's latest output, until it has become an image."""
        self._untoned_s = 0.0
        """The event time that tone has yet to account for."""
        self._has_looked_ahead = False
        self._window_to_redo: Window | None = None
        self._stepped_image = np.zeros((0, 0), np.uint8)
        self._shown_image = self._stepped_image
        self.shown_ns = NEVER_NS
        self._steps = 0
        self._spikes: Integers = np.zeros(len(self._neurons), np.int64)

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        self._tone.time_s = settings.tone_time_s
        self.chain.configure(settings)

    def run(self, window: Window) -> Iterator[Picture]:
        """Give the window's picture if it has one. With `every_bin`, its bins' come first."""
        if window.purpose is Purpose.LOOK_AHEAD:
            yield self._look_ahead(window)
            return
        if self._model.keeps_log_brightness:
            self._step_image_neurons(window)
        else:
            yield from self._step_plainly(window)
        if window.purpose is Purpose.STEP:
            self._tone_step(window)
        elif self._untoned is not None:
            self._untoned = self._untoned.copy()  # A look-ahead would write over the engine's.
        if window.gives_frame:
            yield self._picture(window.end_ns, self._stepped_image)

    def _step_image_neurons(self, window: Window) -> None:
        voxels, output = self.chain.process(window, self._run_window)
        # A change of single pixels must not let the levels of a held picture wander.
        if voxels is not None or self.chain.fusion:
            self._untoned_s += _seconds(window)
        if output is not None:
            self._untoned = output

    def _step_plainly(self, window: Window) -> Iterator[Picture]:
        """Step a network that has no image neurons. With `every_bin`, give the inner bins."""
        voxels = self.chain.process(window, self._run_window).voxels
        self._window_to_redo = None
        if self._model.redraws and self._has_looked_ahead and voxels is not None:
            self.engine.mark(_BEFORE_STEP)
            self._window_to_redo = window
        steps = self._model.steps_per_window
        span_ns = window.end_ns - window.start_ns
        is_whole_step = window.purpose is Purpose.STEP
        shows_bins = self._settings.every_bin and is_whole_step and span_ns >= steps
        for step in range(steps):
            self._untoned_s += _seconds(window) / steps
            if voxels is not None:
                self._untoned = self._run_step(voxels, step)[self._grid.sensor]
            if shows_bins and step < steps - 1:
                self._tone_step(window)
                bin_end_ns = window.start_ns + span_ns * (step + 1) // steps
                if bin_end_ns > self.shown_ns:  # A look-ahead may be past it.
                    yield self._picture(bin_end_ns, self._stepped_image)

    def _look_ahead(self, window: Window) -> Picture:
        self._has_looked_ahead = True
        if window.shown and window.shown == len(window.events):
            return self._picture(window.end_ns, self._shown_image)
        output = self._trial_output(window)
        if output is None:
            output = self._untoned
        if output is None:
            return self._picture(window.end_ns, self._stepped_image)
        elapsed_s = self._untoned_s + _seconds(window)
        trial_tone = copy.copy(self._tone)
        image = trial_tone.apply(output, elapsed_s, self._exposure(window))
        return self._picture(window.end_ns, image)

    def _trial_output(self, window: Window) -> Floats | None:
        """Give the network's output for a look-ahead, or None if it has nothing to do."""
        earlier = self._window_to_redo
        if earlier and len(window.events):
            events = Events.join([earlier.events, window.events])
            window = window._replace(events=events, start_ns=earlier.start_ns)
        voxels, output = self.chain.process(window, self._run_on_trial)
        if voxels is None or self._model.keeps_log_brightness:
            return output
        return self._run_on_trial(voxels)[self._grid.sensor]

    def _run_on_trial(self, voxels: Floats, regions: Sequence[Region] = ()) -> Floats:
        """Do as `_run_window` does, but leave the network's state as it is."""
        if self._model.steps_per_window == 1 and not self._window_to_redo:
            return self._counted(self.engine.peek(voxels, regions))
        self.engine.mark(_AFTER_STEP)
        if self._window_to_redo:
            self.engine.rewind(_BEFORE_STEP)
        output = self._run_window(voxels, regions).copy()
        self.engine.rewind(_AFTER_STEP)
        return output

    def _run_window(self, voxels: Floats, regions: Sequence[Region]) -> Floats:
        for step in range(self._model.steps_per_window):
            output = self._run_step(voxels, step, regions)
        return output

    def _run_step(self, voxels: Floats, step: int, regions: Sequence[Region] = ()) -> Floats:
        """Give the padded output of one step. The next step writes over it."""
        channels = self._model.graph.input_channels
        bins = voxels[..., step * channels : (step + 1) * channels]
        return self._counted(self.engine.step(bins, regions))

    def _counted(self, output: Output) -> Floats:
        self._spikes += output.spike_counts
        self._steps += 1
        return output.image

    def _exposure(self, window: Window) -> Exposure | None:
        fusion = self.chain.fusion
        return fusion.exposure(window) if fusion else None

    def _tone_step(self, window: Window) -> None:
        """Turn the network's latest output into the image of the step."""
        if self._untoned is not None:
            exposure = self._exposure(window)
            self._stepped_image = self._tone.apply(self._untoned, self._untoned_s, exposure)
        self._untoned = None
        self._untoned_s = 0.0

    def _picture(self, t_ns: int, image: Bytes) -> Picture:
        names = (layer.name for layer in self._model.graph.spiking_layers)
        chances_to_spike = self._neurons * max(self._steps, 1)
        rates = (self._spikes / chances_to_spike).tolist()
        spike_rates = dict(zip(names, rates, strict=True))
        picture = Picture(t_ns, image, self._steps, spike_rates)
        self._shown_image = image
        self.shown_ns = t_ns
        self._steps = 0
        self._spikes[:] = 0
        return picture


def _seconds(window: Window) -> float:
    return (window.end_ns - window.start_ns) / NS_PER_S
