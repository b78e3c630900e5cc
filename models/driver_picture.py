"""From reflectance round a loss to a driver network's inputs. Training and serving both come through here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from models.arrays import Floats, Mask
from models.driver_traits import PictureFormat

_LEAST_SPREAD = 4e-4
"""Keeps a blank picture's noise from being stretched into texture."""


@dataclass(frozen=True)
class View:
    """One image, north up and centred on a loss."""

    reflectance: Floats
    """(band, row, column), NaN where the ground was not seen."""
    bands: tuple[str, ...]
    pixel_m: float
    region: Mask


def picture_of(
    view: View,
    bands: Sequence[str],
    form: PictureFormat,
    shift_px: tuple[int, int] = (0, 0),
    zoom: float = 1,
) -> tuple[Floats, Floats]:
    """The picture (band, row, column) and the loss in it (1, row, column), which is never empty.

    Training moves the square by `shift_px`, in the view's rows and columns, and magnifies it by `zoom`.
    """
    span_px = form.side_px * form.pixel_m / view.pixel_m / zoom
    corner = (np.array(view.region.shape) - span_px) / 2 + shift_px
    if math.isclose(span_px, form.side_px):
        # Half a pixel off centre is better than blurred.
        corner = np.floor(corner + 1e-6)
    planes = [_filled(_cut(view.reflectance[view.bands.index(band)], corner, span_px)) for band in bands]
    inside = np.nan_to_num(_cut(view.region, corner, span_px))

    def resized(plane: Floats, method: Image.Resampling) -> Floats:
        top, left = corner % 1
        box = (left, top, left + span_px, top + span_px)
        return np.asarray(Image.fromarray(plane).resize((form.side_px, form.side_px), method, box))

    pixels = stretched(np.stack([resized(plane, Image.Resampling.BILINEAR) for plane in planes]), bands, form)
    region = (resized(inside, Image.Resampling.BOX) > 0).astype(np.float32)
    if not region.any():
        region[form.side_px // 2, form.side_px // 2] = 1
    return _against_itself(pixels) if form.per_chip else pixels, region[None]


def stretched(reflectance: Floats, bands: Sequence[str], form: PictureFormat) -> Floats:
    values: Floats = np.clip((reflectance + _haze(bands, form)) / form.white, 0, 1) ** (1 / form.gamma)
    return values


def unstretched(values: Floats, bands: Sequence[str], form: PictureFormat) -> Floats:
    """The reflectance behind a published picture, whose values run from 0 to 1."""
    reflectance: Floats = values**form.gamma * form.white - _haze(bands, form)
    return reflectance


def context_vector(known: Mapping[str, float], imputed: Mapping[str, float]) -> Floats:
    """In the order of `imputed`, whose values stand in for any that are absent or not finite."""
    values = np.array([known.get(name, np.nan) for name in imputed], np.float32)
    return np.where(np.isfinite(values), values, np.array(list(imputed.values()), np.float32))


def _haze(bands: Sequence[str], form: PictureFormat) -> Floats:
    return np.array([form.haze.get(band, 0) for band in bands], np.float32)[:, None, None]


def _cut(plane: Floats | Mask, corner: Floats, span_px: float) -> Floats:
    """The whole pixels under a square, NaN beyond the plane's edges."""
    start, stop = np.floor(corner).astype(int), np.ceil(corner + span_px).astype(int)
    margin = max(0, *-start, *(stop - plane.shape))
    padded = np.pad(plane.astype(np.float32), margin, constant_values=np.nan)
    return padded[start[0] + margin : stop[0] + margin, start[1] + margin : stop[1] + margin]


def _filled(plane: Floats) -> Floats:
    """Gaps mirror the ground beside them. A flat patch would look like a field with a sharp edge."""
    gaps = ~np.isfinite(plane)
    if gaps.all() or not gaps.any():
        return np.where(gaps, np.float32(0), plane)
    nearest = ndimage.distance_transform_edt(gaps, return_distances=False, return_indices=True)
    opposite = np.clip(2 * nearest - np.indices(plane.shape), 0, np.reshape(plane.shape, (2, 1, 1)) - 1)
    filled: Floats = np.where(gaps[*opposite], plane[*nearest], plane[*opposite])
    return filled


def _against_itself(pixels: Floats) -> Floats:
    """The same for any gain and offset of a band. Outliers such as roofs and cloud are squashed."""
    centred = pixels - np.median(pixels, axis=(1, 2), keepdims=True)
    spread = np.abs(centred).mean(axis=(1, 2), keepdims=True)
    squashed: Floats = np.arcsinh(centred / (spread + _LEAST_SPREAD))
    return squashed
