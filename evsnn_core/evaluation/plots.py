"""Draws the line charts of reports and studies, side by side in one picture."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.figure import Figure

Curves = Mapping[str, Sequence[float | None]]
MEASURES = {
    "mse": "MSE",
    "ssim": "SSIM",
    "lpips": "LPIPS",
    "flicker": "Flicker",
    "spike_rate": "Spike rate",
}


def _with_values(curves: Curves) -> Curves:
    return {name: values for name, values in curves.items() if any(y is not None for y in values)}


def charts(
    x: Sequence[float], x_label: str, panels: Mapping[str, Curves], *, mark: float | None = None
) -> bytes:
    """Draw a PNG with one panel for each title that has values. A name keeps one colour."""
    panels = {title: _with_values(curves) for title, curves in panels.items()}
    panels = {title: curves for title, curves in panels.items() if curves}
    names = list(dict.fromkeys(name for curves in panels.values() for name in curves))
    # Names are the user's text, not TeX.
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        width_inches = max(6, 3.2 * len(panels))
        figure = Figure((width_inches, 3.1), dpi=110, layout="constrained")
        lines = {}
        row = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, (title, curves) in zip(row, panels.items(), strict=True):
            for name, values in curves.items():
                colour = f"C{names.index(name) % 10}"
                (lines[name],) = axes.plot(x, np.array(values, float), colour, linewidth=1.3)
            if mark is not None:
                axes.axvline(mark, color="gray", linestyle=":")
            axes.set(title=title, xlabel=x_label)
            axes.grid(alpha=0.25)
        columns = min(len(lines), 5)
        figure.legend(
            lines.values(), lines, loc="outside lower center", ncols=columns, frameon=False
        )
        picture = io.BytesIO()
        figure.savefig(picture, format="png")
    return picture.getvalue()
