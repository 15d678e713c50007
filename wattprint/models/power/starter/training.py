"""Training the network with torch, which nothing else in the starter model needs."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch.nn import functional

from wattprint.models.power.starter import network
from wattprint.models.power.starter.kinds import FRIDGE, RUNNING_W, STANDBY_W, USUAL_W
from wattprint.schemas.inventory import KINDS, OWNABLE

_RATE, _DECAY = 1.5e-3, 0.05
_OUTER = "waves", "first", "last", "ownership"
"""The layers that AdamW trains. Muon trains the hidden ones."""
_WITH_PROFILE, _WITH_LIST = 0.5, 0.2
"""The shares of the examples in which the network gets the profile, and the inventory."""
# A fridge runs in a third of all minutes and a microwave in few, yet both must be learnt.
_EMPHASIS = {"microwave": 4.0, "kettle": 3.0, "dishwasher": 2.5, "washer_dryer": 2.0, "oven": 2.0}
_STANDBY_EMPHASIS, _OWNERSHIP_EMPHASIS = 0.1, 0.05
_STAGES = 40
"""The learning rate changes this often. In between, a GPU replays a recording of one step."""


def train(
    parts: Iterable[list[np.ndarray]],
    steps: int,
    batch: int,
    seed: int,
    report_loss: Callable[[int, float], None] = lambda step, loss: None,
) -> tuple[np.ndarray, np.ndarray]:
    """Train the network, on a GPU if there is one.

    Returns its flat weights as ``network.unpack`` takes them, and the (PROFILE + 1, OWNABLE) layer
    that turns a home's profile into the log odds that it has each thing.

    Parameters
    ----------
    parts : iterable of three arrays
        Each part holds the (homes, minutes, channels) inputs of some homes, their
        (homes, minutes, kinds) watts with NaN where those are unknown, and a (homes, OWNABLE) array
        with 1 where a home has the thing, -1 where it does not, and 0 where that is unknown.
    steps, batch : int
        The number of optimiser steps, and the homes in each.
    seed : int
    report_loss : callable
        Receives the step's number and the recent mean loss, forty times in all.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    tensors = ([torch.from_numpy(array).to(device) for array in part] for part in parts)
    inputs, watts, owned = map(torch.cat, zip(*tensors, strict=True))
    torch.manual_seed(seed)
    shapes = network.shapes() | {"ownership": (network.PROFILE + 1, len(OWNABLE))}
    weights = {name: _initial(name, shapes[name]).to(device).requires_grad_() for name in shapes}
    outer = [weights[name] for name in _OUTER]
    hidden = [layer for name, layer in weights.items() if name not in _OUTER]
    optimisers = (
        torch.optim.AdamW(outer, _RATE, (0.9, 0.98), 1e-8, _DECAY, capturable=inputs.is_cuda),
        torch.optim.Muon(hidden, _RATE, _DECAY, adjust_lr_fn="match_rms_adamw"),
    )
    scales = torch.tensor(np.array([USUAL_W, [_EMPHASIS.get(k, 1) for k in KINDS]], np.float32))
    scales, total = scales.to(device), torch.zeros((), device=device)

    def step() -> None:
        homes = torch.randint(len(inputs), (batch,), device=device)
        for layer in weights.values():
            layer.grad = None
        loss = _loss(weights, inputs[homes], watts[homes], owned[homes], *scales)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        for optimiser in optimisers:
            optimiser.step()
        total.add_(loss.detach())

    every = max(steps // _STAGES, 1)
    for done in range(0, steps, every):
        for optimiser in optimisers:
            share = min(1.5 * (1 - (done + every / 2) / (steps + every / 4)), 1) if done else 0.3
            optimiser.param_groups[0]["lr"] = _RATE * max(share, 0)
        (_repeat_on_gpu if inputs.is_cuda else _repeat)(step, every)
        report_loss(done + every, total.item() / every)
        total.zero_()
    *layers, ownership = (layer.detach().cpu() for layer in weights.values())
    return torch.cat([layer.ravel() for layer in layers]).numpy(), ownership.numpy()


def _repeat(step: Callable[[], None], times: int) -> None:
    for _ in range(times):
        step()


def _repeat_on_gpu(step: Callable[[], None], times: int) -> None:
    """Starting each of a step's small kernels from Python would take longer than running them."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step()
    _repeat(graph.replay, times - 1)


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
    usual_w: torch.Tensor,
    emphasis: torch.Tensor,
) -> torch.Tensor:
    """Return the cross entropy of whether each kind runs, plus the absolute error of its power."""
    dtype = torch.bfloat16 if inputs.is_cuda else torch.float32
    layers = {name: layer.to(dtype) for name, layer in weights.items()}
    levels = network.encode(inputs.to(dtype), layers, torch)
    # As in use, only the minutes that have a reading count towards the profile.
    traits = network.traits(levels, layers).float()
    seen = inputs[:, network.TRAITS_BEFORE :: network.STRIDE, :1][:, : traits.shape[1]].float()
    profile = network.profile((traits * seen).sum(dim=1) / seen.sum(dim=1).clip(min=1), torch)
    draws, kinds = torch.rand((2, len(inputs), 1), device=inputs.device), owned[:, : len(KINDS)]
    # Half of the inventories are complete, and the others mention only some kinds.
    listed = torch.rand_like(kinds) < 2 * (1 - draws[1] / _WITH_LIST)
    hints = torch.cat([profile * (draws[0] < _WITH_PROFILE), kinds * listed], 1)
    odds, power, standby, _ = network.decode(levels, hints.to(dtype), layers, torch)

    estimated = slice(network.BEFORE, -network.AFTER)
    known = inputs[:, estimated, :1].float() * watts[:, estimated].isfinite()
    truth = watts[:, estimated].float().nan_to_num()
    running = (truth > RUNNING_W).float()
    loss = _cross_entropy(odds.float(), running) + running * (power.float() - truth / usual_w).abs()
    idle = (1 - running[..., FRIDGE]) * (standby.float() - truth[..., FRIDGE] / STANDBY_W).abs()
    per_minute = (loss * known * emphasis).sum(-1) + _STANDBY_EMPHASIS * idle * known[..., FRIDGE]
    ownership = _cross_entropy(network.apply(profile, weights["ownership"]), (owned > 0).float())
    return per_minute.mean() + _OWNERSHIP_EMPHASIS * (ownership * owned.abs()).sum(-1).mean()


def _cross_entropy(log_odds: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    return functional.binary_cross_entropy_with_logits(log_odds, truth, reduction="none")
