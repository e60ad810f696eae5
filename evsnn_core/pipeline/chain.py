"""Runs the stages of one stream in order, around the network."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import array_api_compat.numpy

from evsnn_core.arrays import Floats
from evsnn_core.camera.framing import Framing
from evsnn_core.camera.voxel import VoxelGrid, standardize
from evsnn_core.engines import Engine, Region
from evsnn_core.network.model import Model
from evsnn_core.pipeline.fusion import FrameFusion
from evsnn_core.pipeline.motion.activity import ActivityDetector
from evsnn_core.pipeline.motion.estimator import MIN_IMAGE_SIDE, MotionEstimator
from evsnn_core.pipeline.postprocessing.background import BackgroundModel
from evsnn_core.pipeline.postprocessing.packet_loss import PacketLossConcealer
from evsnn_core.pipeline.postprocessing.static_regions import StaticRegionFilter
from evsnn_core.pipeline.postprocessing.temporal_filter import TemporalFilter
from evsnn_core.pipeline.preprocessing.activity_gate import ActivityGate
from evsnn_core.pipeline.preprocessing.flicker import MAX_FLICKER_FRACTION, FlickerDetector
from evsnn_core.pipeline.preprocessing.flicker_drift import FlickerDriftFilter
from evsnn_core.pipeline.preprocessing.hot_pixels import HotPixelFilter, HotPixelRepair
from evsnn_core.pipeline.preprocessing.illumination import IlluminationFilter
from evsnn_core.pipeline.preprocessing.threshold_ratio import ThresholdRatioEstimator
from evsnn_core.pipeline.preprocessing.voxelizer import Voxelizer
from evsnn_core.pipeline.preprocessing.window_size import WindowSizer
from evsnn_core.pipeline.schedule import Window
from evsnn_core.pipeline.step_data import Stage, StepData, get_pixels
from evsnn_core.settings import Settings

OPTIONAL_STAGES = {
    "flicker": ["mend_events"],
    "flicker_drift": ["mend_events"],
    "illumination": ["mend_events"],
    "window_size": ["mend_events"],
    "hot_pixels": ["hot_pixel_filter"],
    "activity_gate": ["hold"],
    "threshold_ratio": ["mend_events"],
    "packet_loss": ["mend_events"],
    "static_regions": ["mend_events"],
    "background": ["mend_events", "hold"],
    "temporal_filter": ["mend_events"],
}
"""Each stage that can be disabled, and the settings of which any one enables it."""

Inference = Callable[[Floats, Sequence[Region]], Floats]
"""Runs the network on a window's voxels, and returns its padded output."""


class ChainResult(NamedTuple):
    voxels: Floats | None
    """The network's input, or None if it has nothing to do."""
    image: Floats | None
    """For a network with image neurons: the output until the next window, if it has changed."""


class StageChain:
    def __init__(
        self,
        model: Model,
        settings: Settings,
        framing: Framing,
        grid: VoxelGrid,
        engine: Engine,
        disabled_stages: Collection[str],
    ) -> None:
        self._model = model
        self._always_disabled = set(disabled_stages)
        self._engine = engine
        self._state_name = f"{model.graph.rows[-1].name}.output"
        self.data = data = StepData(grid, framing)
        self._sizer = WindowSizer(settings.max_events_per_pixel)
        self._preprocessing: dict[str, Stage] = {
            "flicker": FlickerDetector(),
            "voxels": Voxelizer(),
            "flicker_drift": FlickerDriftFilter(),
            "window_size": self._sizer,
            "illumination": IlluminationFilter(data),
            "hot_pixels": HotPixelFilter(data),
            "activity": ActivityDetector(data, redraws=model.redraws),
            "activity_gate": ActivityGate(data, model),
            "threshold_ratio": ThresholdRatioEstimator(data),
        }
        self.fusion = FrameFusion(framing.width, framing.height) if settings.fuse_frames else None
        self._before_network: dict[str, Stage] = {"fusion": self.fusion} if self.fusion else {}
        self._after_network: dict[str, Stage] = {"hot_pixel_repair": HotPixelRepair()}
        if model.keeps_log_brightness and min(data.size) >= MIN_IMAGE_SIDE:
            self._before_network["packet_loss"] = PacketLossConcealer(data)
            self._after_network |= {
                "motion": MotionEstimator(data, computes_flow=settings.mend_events),
                "static_regions": StaticRegionFilter(),
                "background": BackgroundModel(data),
                "temporal_filter": TemporalFilter(data),
            }
        self.configure(settings)
        if "flicker" not in self._disabled:
            data.flicker_fraction = MAX_FLICKER_FRACTION

    @property
    def capacity(self) -> int:
        """The most events for the next step. Those that flicker causes do not count."""
        data = self.data
        event_count = self._sizer.max_density * data.sensor_pixel_count * data.window_scale
        return max(1, int(event_count / (1 - data.flicker_fraction)))

    def configure(self, settings: Settings) -> None:
        self._sizer.max_density = settings.max_events_per_pixel
        self._disabled = self._always_disabled | {
            name
            for name, switches in OPTIONAL_STAGES.items()
            if not any(getattr(settings, switch) for switch in switches)
        }
        if "hot_pixels" in self._disabled:
            self.data.hot_pixel_count = 0

    def process(self, window: Window, infer: Inference) -> ChainResult:
        """`infer` is called only for a network with image neurons. A look-ahead leaves no trace."""
        data = self.data
        data.begin_window(window)
        stages = self._preprocessing | self._before_network | self._after_network
        with nullcontext() if data.updates_state else data.undo_changes(stages.values()):
            if len(window.events) or (data.updates_state and "activity_gate" in self._disabled):
                self._run_stages(self._preprocessing)
            voxels = data.grid.voxels if data.runs_network else None
            if voxels is not None and self._model.input.standardize:
                voxels = standardize(array_api_compat.numpy, voxels)
            if not self._model.keeps_log_brightness:
                return ChainResult(voxels, None)
            self._run_stages(self._before_network)
            is_state_written = voxels is not None and self._write_image()
            if voxels is not None:
                data.begin_image_update()[...] = infer(voxels, data.regions)[data.grid.sensor]
                data.is_image_modified = False
            self._run_stages(self._after_network)
            image = self._finish_output()
        # After a look-ahead, this writes the restored image back.
        data.is_image_modified |= is_state_written and not data.updates_state
        self._write_image()
        return ChainResult(voxels, image)

    def _run_stages(self, stages: dict[str, Stage]) -> None:
        for name, stage in stages.items():
            if name not in self._disabled:
                stage.process(self.data)

    def _write_image(self) -> bool:
        if self.data.is_image_modified:
            state = self._engine.read(self._state_name)
            state[self.data.grid.sensor] = self.data.image.view()
            self._engine.write(self._state_name, state)
        return self.data.is_image_modified

    def _finish_output(self) -> Floats | None:
        data = self.data
        if not data.has_new_image:
            return None
        if not data.updates_state:
            return get_pixels(data.output if data.has_output else data.image).copy()
        if not data.has_output:
            for plane in (data.output, data.average) if data.motion.flow_age else (data.output,):
                plane.view()[...] = data.image.view()
        return get_pixels(data.output)
