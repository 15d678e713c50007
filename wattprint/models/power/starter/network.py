"""The starter model's network: a one-dimensional U-Net over minutes.

The encoder halves the rate three times, and at the lowest rate looks back over hours. The decoder
doubles the rate again. Nothing is padded, so an output depends on the same minutes however long the
input is. The argument ``xp`` is the array module: NumPy for estimates, or torch for training.
"""

import math
import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from wattprint.models.power.starter.inputs import CHANNELS
from wattprint.schemas.inventory import KINDS

Array = Any
Weights = Mapping[str, Array]

_WIDTHS = 48, 64, 96, 128
_WAVES = 41
_NEAR = (-1, 0, 1), (-2, 0, 2)
_FAR = (-1, 0, 1), (-6, -3, 0), (-12, -6, 0), (-24, -12, 0)
_LOWEST = len(_WIDTHS) - 1
_HINT_WIDTH = 96
PROFILE = 96
HINTS = PROFILE + len(KINDS)
STRIDE = 1 << _LOWEST
"""An input's length is a multiple of this, and so is its first minute."""


class Block(NamedTuple):
    """A residual block, which runs at ``2 ** level`` minutes a step and reads those at ``taps``."""

    name: str
    level: int
    taps: tuple[int, ...]


def _blocks(way: str, level: int, taps: tuple[tuple[int, ...], ...]) -> list[Block]:
    return [Block(f"{way}{level}.{k}", level, offsets) for k, offsets in enumerate(taps)]


# On the way down a level loses an even number of steps at each end, so that pairs stay aligned.
_DOWN = [_blocks("down", 0, (_NEAR[0], *_NEAR))]
_DOWN += [_blocks("down", level, _NEAR[:1] * 2) for level in range(1, _LOWEST)]
_DOWN += [_blocks("down", _LOWEST, _FAR)]
_UP = [_blocks("up", level, _NEAR) for level in range(len(_WIDTHS))]
_ALL = [block for blocks in _DOWN + _UP for block in blocks]
BEFORE = sum(-block.taps[0] << block.level for block in _ALL)
AFTER = sum(block.taps[-1] << block.level for block in _ALL)
"""The minutes of an input, at its start and at its end, that get no output."""
TRAITS_BEFORE = sum(-block.taps[0] << block.level for blocks in _DOWN for block in blocks)


def shapes() -> dict[str, tuple[int, int]]:
    """Return each layer's shape, (inputs + 1, outputs), by name. The last row is the bias."""
    sizes = {
        "waves": (CHANNELS, _WAVES),
        "first": (CHANNELS + _WAVES, _WIDTHS[0]),
        "traits": (_WIDTHS[-1], PROFILE),
        "hints": (HINTS, _HINT_WIDTH),
        "last": (_WIDTHS[0], 2 * len(KINDS) + 1),
    }
    for level in range(_LOWEST):
        sizes[f"halve{level}"] = 2 * _WIDTHS[level], _WIDTHS[level + 1]
        sizes[f"double{level}"] = _WIDTHS[level + 1], 2 * _WIDTHS[level]
    for name, level, taps in _ALL:
        width = _WIDTHS[level]
        sizes[f"{name}.in"], sizes[f"{name}.out"] = (len(taps) * width, width), (width, width)
        if name.startswith("up"):
            sizes[f"{name}.hint"] = _HINT_WIDTH, width
    return {name: (inputs + 1, outputs) for name, (inputs, outputs) in sizes.items()}


SIZE = sum(map(math.prod, shapes().values()))
_doubled: dict[int, Weights] = {}


def unpack(flat: np.ndarray) -> Weights:
    """Split a flat vector of ``SIZE`` weights into the layers that ``shapes`` names."""
    ends = np.cumsum([math.prod(shape) for shape in shapes().values()])
    parts = zip(shapes().items(), np.split(flat, ends[:-1]), strict=True)
    return {name: part.reshape(shape) for (name, shape), part in parts}


def in_double_precision(flat: np.ndarray) -> Weights:
    """Return the layers for estimating, since BLAS rounds differently for each size of batch.

    They are kept for as long as ``flat`` is, so all of a fleet's models share one copy.
    """
    if id(flat) not in _doubled:
        _doubled[id(flat)] = unpack(flat.astype(np.float64))
        weakref.finalize(flat, _doubled.pop, id(flat))
    return _doubled[id(flat)]


def encode(inputs: Array, weights: Weights, xp: Any = np) -> list[Array]:
    """Return each level's (batch, steps, width) activations for (batch, minutes, CHANNELS)."""
    waves = xp.sin(apply(inputs, weights["waves"]))
    levels, x = [], apply(xp.concatenate([inputs, waves], axis=-1), weights["first"])
    for level, blocks in enumerate(_DOWN):
        if level:
            x = apply(x.reshape(len(x), x.shape[1] // 2, -1), weights[f"halve{level - 1}"])
        for block in blocks:
            x = _residual(x, block, weights, None, xp)
        levels.append(x)
    return levels


def traits(levels: list[Array], weights: Weights) -> Array:
    """Return (batch, steps, PROFILE) strengths of learnt patterns, for the result of ``encode``."""
    return apply(levels[-1], weights["traits"]).clip(min=0) ** 2


def profile(mean_traits: Array, xp: Any = np) -> Array:
    """Return a home's profile from the mean of its ``traits``. All zeros stands for no history."""
    return xp.log1p(30 * mean_traits) / 2


def decode(
    levels: list[Array], hints: Array, weights: Weights, xp: Any = np
) -> tuple[Array, Array, Array, Array]:
    """Return the network's raw outputs for the result of ``encode``.

    Parameters
    ----------
    hints : (batch, HINTS) array
        The home's profile, followed by its ownership of each kind as in ``kinds.decide``.

    Returns
    -------
    log_odds, power : (batch, minutes, kinds) arrays
        The log odds that each kind is running, and its power if so, in units of ``USUAL_W``.
    standby : (batch, minutes) array
        The fridge's power between its runs, in units of ``STANDBY_W``.
    features : (batch, minutes, width) array
        The last hidden layer, from which those are worked out.
    """
    hint, x = apply(hints[:, None], weights["hints"]).clip(min=0), levels[-1]
    for level in reversed(range(len(_WIDTHS))):
        if level < _LOWEST:
            x = apply(x, weights[f"double{level}"]).reshape(len(x), 2 * x.shape[1], -1)
            lost = (
                sum(-deeper.taps[0] << deeper.level for deeper in _ALL if deeper.level > level)
                >> level
            )
            x = x + levels[level][:, lost : lost + x.shape[1]]
        for block in _UP[level]:
            x = _residual(x, block, weights, hint, xp)
    outputs = apply(x, weights["last"])
    return outputs[..., : len(KINDS)], outputs[..., len(KINDS) : -1], outputs[..., -1], x


def _residual(x: Array, block: Block, weights: Weights, hint: Array | None, xp: Any) -> Array:
    name, _, taps = block
    length = x.shape[1] - taps[-1] + taps[0]
    shifted = [x[:, tap - taps[0] :][:, :length] for tap in taps]
    hidden = apply(xp.concatenate(shifted, axis=-1), weights[f"{name}.in"])
    if hint is not None:
        hidden = hidden + apply(hint, weights[f"{name}.hint"])
    return shifted[taps.index(0)] + apply(hidden.clip(min=0), weights[f"{name}.out"])


def apply(x: Array, layer: Array) -> Array:
    """Return a linear layer's outputs for (..., inputs) values."""
    outputs = x.reshape(-1, x.shape[-1]) @ layer[:-1]
    outputs += layer[-1]
    return outputs.reshape(*x.shape[:-1], -1)
