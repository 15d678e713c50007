"""Training the network with torch, which nothing else in the starter model needs."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch.nn import functional

from wattprint.models.power.starter import network
from wattprint.models.power.starter.kinds import FRIDGE, RUNNING_W, STANDBY_W, USUAL_W
from wattprint.schemas.inventory import KINDS, OWNABLE

_RATE, _RATE_GOING_ON, _DECAY = 1.5e-3, 8e-4, 0.05
_OUTER = "waves", "first", "last", "ownership"
"""The layers that AdamW trains. Muon trains the hidden ones."""
_WITH_PROFILE, _WITH_LIST = 0.5, 0.2
"""The shares of the examples in which the network gets the profile, and the inventory."""
# A fridge runs in a third of all minutes and a microwave in few, yet both must be learnt.
_EMPHASIS = {"microwave": 4.0, "kettle": 3.0, "dishwasher": 2.5, "washer_dryer": 2.0, "oven": 2.0}
_STANDBY_EMPHASIS, _OWNERSHIP_EMPHASIS = 0.1, 0.05
_STAGES, _WARM_UP = 40, 0.3
"""The learning rate changes this many times. In the first stage it is this share of the whole."""


def train(
    parts: Iterable[list[np.ndarray]],
    steps: int,
    batch: int,
    seed: int,
    report_loss: Callable[[int, float], None] = lambda step, loss: None,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """Train the network, and return its flat weights as ``network.unpack`` takes them.

    Parameters
    ----------
    parts : iterable of three arrays
        Each part holds the (homes, minutes, channels) inputs of some homes, their
        (homes, minutes, kinds) watts, and a (homes, OWNABLE) array with 1 where a home has the
        thing and -1 where it does not.
    steps, batch : int
        The number of optimiser steps, and the homes in each.
    seed : int
    report_loss : callable
        Receives the step's number and the recent mean loss, forty times in all.
    start : array, optional
        Flat weights to go on from.
    """
    tensors = ([torch.from_numpy(array) for array in part] for part in parts)
    inputs, watts, owned = map(torch.cat, zip(*tensors, strict=True))
    torch.manual_seed(seed)
    shapes = network.shapes() | {"ownership": (network.PROFILE + 1, len(OWNABLE))}
    earlier = {} if start is None else network.unpack(start)
    weights = {
        name: (torch.tensor(earlier[name]) if name in earlier else _initial(name, shape))
        for name, shape in shapes.items()
    }
    outer = [weights[name].requires_grad_() for name in _OUTER]
    hidden = [layer.requires_grad_() for name, layer in weights.items() if name not in _OUTER]
    rate = _RATE if start is None else _RATE_GOING_ON
    optimisers = (
        torch.optim.AdamW(outer, rate, (0.9, 0.98), weight_decay=_DECAY),
        torch.optim.Muon(hidden, rate, _DECAY, adjust_lr_fn="match_rms_adamw"),
    )

    def step() -> float:
        homes = torch.randint(len(inputs), (batch,))
        for layer in weights.values():
            layer.grad = None
        loss = _loss(weights, inputs[homes], watts[homes], owned[homes])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        for optimiser in optimisers:
            optimiser.step()
        return loss.item()

    every = max(steps // _STAGES, 1)
    for done in range(0, steps, every):
        share = min(1.5 * (1 - (done + every / 2) / (steps + every / 4)), 1) if done else _WARM_UP
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * max(share, 0)
        report_loss(done + every, sum(step() for _ in range(every)) / every)
    return torch.cat([weights[name].detach().ravel() for name in network.shapes()]).numpy()


def _initial(name: str, shape: tuple[int, int]) -> torch.Tensor:
    layer = torch.randn(shape) / shape[0] ** 0.5
    if name == "waves":  # Each sine starts on a single channel, and at a different frequency.
        channel = torch.arange(shape[0])[:, None] == 1 + torch.arange(shape[1]) % (shape[0] - 2)
        layer = 0.1 * layer + channel * torch.linspace(1, 9, shape[1])
        layer[-1].uniform_(-3, 3)
    elif name.endswith((".out", ".hint", "last")):
        layer *= 0.2
    if name == "last":
        layer[-1, : len(KINDS)], layer[-1, len(KINDS) :] = -3, 1
    return layer


def _loss(
    weights: network.Weights,
    inputs: torch.Tensor,
    watts: torch.Tensor,
    owned: torch.Tensor,
) -> torch.Tensor:
    """Return the cross entropy of whether each kind runs, plus the absolute error of its power.

    A small further term has the profile tell what the home has, so that it learns to hold that.
    """
    usual_w, emphasis = torch.tensor(USUAL_W), torch.tensor([_EMPHASIS.get(k, 1.0) for k in KINDS])
    levels = network.encode(inputs.float(), weights, torch)
    # As in use, only the minutes that have a reading count towards the profile.
    traits = network.traits(levels, weights)
    seen = inputs[:, network.TRAITS_BEFORE :: network.STRIDE, :1][:, : traits.shape[1]].float()
    profile = network.profile((traits * seen).sum(dim=1) / seen.sum(dim=1).clip(min=1), torch)
    draws, kinds = torch.rand((2, len(inputs), 1)), owned[:, : len(KINDS)]
    # Half of the inventories are complete, and the others mention only some kinds.
    listed = torch.rand_like(kinds) < 2 * (1 - draws[1] / _WITH_LIST)
    hints = torch.cat([profile * (draws[0] < _WITH_PROFILE), kinds * listed], 1)
    odds, power, standby, _ = network.decode(levels, hints, weights, torch)

    estimated = slice(network.BEFORE, -network.AFTER)
    known = inputs[:, estimated, :1].float()
    truth = watts[:, estimated].float()
    running = (truth > RUNNING_W).float()
    loss = _cross_entropy(odds, running) + running * (power - truth / usual_w).abs()
    idle = (1 - running[..., FRIDGE]) * (standby - truth[..., FRIDGE] / STANDBY_W).abs()
    per_minute = (loss * known * emphasis).sum(-1) + _STANDBY_EMPHASIS * idle * known[..., 0]
    ownership = _cross_entropy(network.apply(profile, weights["ownership"]), (owned > 0).float())
    return per_minute.mean() + _OWNERSHIP_EMPHASIS * ownership.sum(-1).mean()


def _cross_entropy(log_odds: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    return functional.binary_cross_entropy_with_logits(log_odds, truth, reduction="none")
