"""Video from event cameras with spiking networks. Nothing here imports ROS or reads a clock."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evsnn_core.camera.events import Events
    from evsnn_core.errors import EvsnnError
    from evsnn_core.io import open_recording
    from evsnn_core.network.model import load_model
    from evsnn_core.pipeline.reconstructor import Frame, Reconstructor
    from evsnn_core.settings import Settings

__version__ = "0.2.0"
__all__ = [
    "Events",
    "EvsnnError",
    "Frame",
    "Reconstructor",
    "Settings",
    "load_model",
    "open_recording",
]
_MODULE_OF = {
    "Events": "camera.events",
    "EvsnnError": "errors",
    "Frame": "pipeline.reconstructor",
    "Reconstructor": "pipeline.reconstructor",
    "Settings": "settings",
    "load_model": "network.model",
    "open_recording": "io",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `evsnn --help` does not wait for numba.
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
