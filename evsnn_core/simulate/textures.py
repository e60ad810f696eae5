"""Square log-brightness textures: photographs from a folder, or drawn at random."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps
from scipy.ndimage import gaussian_filter

from evsnn_core.arrays import Doubles, Floats
from evsnn_core.camera.brightness import log_brightness
from evsnn_core.errors import SettingsError
from evsnn_core.io.images import PICTURE_SUFFIXES
from evsnn_core.simulate.backend import log_uniform

TEXTURE_SIZE = 384
MAX_PHOTOGRAPHS = 2048
_CANVAS_SIZE = 2 * TEXTURE_SIZE
"""Shapes are drawn at twice the size and then reduced, which smooths their edges."""
_SHAPES = ("ellipse", "box", "polygon", "line", "stripes", "tag", "word")


def load_textures(folders: Sequence[Path | str], drawn: int, seed: int) -> Floats:
    """[N, size, size]: photographs under `folders`, mosaics of them, and `drawn` textures."""
    rng = np.random.default_rng(seed)
    paths = [path for folder in folders for path in _photographs_in(Path(folder).expanduser())]
    # An even sample keeps memory bounded for a folder the size of MS-COCO.
    stride = max(math.ceil(len(paths) / MAX_PHOTOGRAPHS), 1)
    photographs = [_read_photograph(path) for path in paths[::stride]]
    mosaics = [_mosaic(rng, photographs) for _ in range(len(photographs) // 4 * 3)]
    pictures = [*photographs, *mosaics, *(_draw(rng) for _ in range(drawn))]
    if not pictures:
        raise SettingsError("the simulator needs a texture folder or some procedural textures")
    return np.stack([log_brightness(np.asarray(picture)) for picture in pictures])


def star_fields(count: int, seed: int) -> Floats:
    """[count, size, size]: points of light on a dark ground, or now and then specks on a pale."""
    rng = np.random.default_rng(seed)
    fields = np.empty((count, TEXTURE_SIZE, TEXTURE_SIZE), np.float32)
    for field in fields:
        points = np.zeros(field.shape)
        rows, columns = rng.integers(TEXTURE_SIZE, size=(2, int(log_uniform(rng, 100, 1500))))
        points[rows, columns] = rng.uniform(0.1, 1, len(rows))
        sigma = rng.uniform(0.45, 1.0)
        points = gaussian_filter(points, sigma) * 2 * np.pi * sigma**2
        is_night = rng.random() < 0.75
        if is_night:
            sky = rng.uniform(3, 50)
            gray = sky + 240 * points
        else:
            gray = 200 * np.exp(-2 * points)
        field[...] = log_brightness(gray.clip(0, 255))
    return fields


def _photographs_in(folder: Path) -> list[Path]:
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith(".")
    )
    if not paths:
        raise SettingsError(f"no pictures ({', '.join(PICTURE_SUFFIXES)}) under {folder}")
    return paths


def _read_photograph(path: Path) -> Image.Image:
    try:
        with Image.open(path) as picture:
            levels = np.asarray(picture.convert("F"))
    except OSError as error:
        raise SettingsError(f"cannot read the texture {path}: {error}") from error
    # Pillow's own conversion to 8 bits would clip a 16-bit picture to white.
    gray = Image.fromarray((levels * (255 / max(255, levels.max()))).astype(np.uint8))
    return ImageOps.fit(gray, (TEXTURE_SIZE, TEXTURE_SIZE), Image.Resampling.LANCZOS)


def _mosaic(rng: np.random.Generator, photographs: list[Image.Image]) -> Image.Image:
    """Four photographs at half size: a wide lens packs in more detail than a portrait does."""
    chosen = rng.integers(len(photographs), size=4)
    tiles = [np.asarray(photographs[index].reduce(2)) for index in chosen]
    return Image.fromarray(np.block([tiles[:2], tiles[2:]]))


def _draw(rng: np.random.Generator) -> Image.Image:
    """Overlapping shapes, stripes and lettering: the flat, sharp-edged look of man-made scenes."""
    canvas = Image.new("L", (_CANVAS_SIZE, _CANVAS_SIZE), _random_gray(rng))
    pen = ImageDraw.Draw(canvas)
    shape_count = int(log_uniform(rng, 8, 160))
    extents = [log_uniform(rng, 14, 300) for _ in range(shape_count)]
    for extent in sorted(extents, reverse=True):
        _draw_shape(rng, pen, extent)
    picture = canvas.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 1.5))).reduce(2)
    shaded = np.asarray(picture) * np.exp(_shading(rng))
    return Image.fromarray(shaded.clip(0, 255).astype(np.uint8))


def _random_gray(rng: np.random.Generator) -> int:
    return int(10 + 245 * rng.random() ** 1.3)


def _draw_shape(rng: np.random.Generator, pen: ImageDraw.ImageDraw, extent: float) -> None:
    """Draw one shape at a random place. `extent` is half its width."""
    x, y = rng.uniform(0, _CANVAS_SIZE, 2)
    half_height = extent * log_uniform(rng, 0.4, 1.6)
    box = (x - extent, y - half_height, x + extent, y + half_height)
    shape = _SHAPES[rng.integers(len(_SHAPES))]
    ink = _random_gray(rng)
    if shape == "ellipse":
        pen.ellipse(box, ink)
    elif shape == "box":
        corner_radius = rng.uniform(0, extent / 3)
        pen.rounded_rectangle(box, corner_radius, ink, _random_gray(rng), int(rng.integers(8)))
    elif shape == "polygon":
        pen.regular_polygon((x, y, extent), int(rng.integers(3, 7)), rng.uniform(0, 360), ink)
    elif shape == "line":
        pen.line(list(rng.uniform(0, _CANVAS_SIZE, 4)), ink, int(log_uniform(rng, 2, 14)))
    elif shape == "stripes":
        pitch = log_uniform(rng, 14, 70)
        for left in np.arange(box[0], box[2], pitch):
            pen.line((left, box[1], left + pitch, box[3]), ink, int(pitch * 0.4))
    elif shape == "tag":
        cell = max(8, extent / rng.integers(1, 5))
        cells = int(2 * extent / cell)
        pen.rectangle((x - extent, y - extent, x + extent, y + extent), _random_gray(rng))
        for row, column in np.argwhere(rng.random((cells, cells)) < 0.5):
            left = x - extent + column * cell
            top = y - extent + row * cell
            pen.rectangle((left, top, left + cell, top + cell), ink)
    else:
        word = "".join(rng.choice(list(string.ascii_letters + string.digits), 7))
        pen.text((x, y), word, ink, ImageFont.load_default(min(extent + 10, 120)), "mm")


def _shading(rng: np.random.Generator) -> Doubles:
    """Smooth random changes of log brightness, at three scales."""
    shading = np.zeros((TEXTURE_SIZE, TEXTURE_SIZE))
    for cells, depth in ((3, 0.25), (12, 0.06), (96, 0.04)):
        coarse = rng.normal(0, depth * rng.random(), (cells, cells)).astype(np.float32)
        smooth = Image.fromarray(coarse).resize(shading.shape, Image.Resampling.BICUBIC)
        shading += np.asarray(smooth)
    return shading
