"""Fitting the classifier of charges with PyTorch."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import nn

from wattprint.evaluation.charger.examples import examples
from wattprint.models.hazards.charger.classifier import Classifier
from wattprint.models.hazards.charger.features import FEATURES

_HIDDEN = 96, 48
_BATCH = 1024
_FIRST_STRETCHES = 1000
_HARD = 0.02
"""A proposal that is no charge is always kept if the first network gives it this probability."""
_EASY_SHARE = 0.04
"""This share of the others is kept, and weighted up to stand for them all."""

Examples = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The inputs (n, FEATURES), the labels (n, 2) and the weights (n,)."""


def train(real: Sequence[np.ndarray], simulated: Sequence[np.ndarray], count: int) -> Classifier:
    """Train the classifier on ``count`` stretches of these homes, each with a simulated charger.

    Nearly all proposals are plainly no charge. So a first network is fitted to a few stretches, and
    picks the proposals that are worth learning from in all of them.
    """
    first = fit(gather(real, simulated, range(_FIRST_STRETCHES), None), epochs=3)
    return as_classifier(fit(gather(real, simulated, range(count), first), epochs=12))


def gather(
    real: Sequence[np.ndarray],
    simulated: Sequence[np.ndarray],
    seeds: Iterable[int],
    judge: nn.Sequential | None,
) -> Examples:
    """Return the examples of these seeds. With a ``judge``, most easy ones are left out."""
    rng, parts = np.random.default_rng(0), []
    for seed in seeds:
        inputs, labels = map(np.concatenate, zip(*examples(real, simulated, seed), strict=True))
        is_hard = np.ones(len(labels), bool)
        if judge:
            odds = judge(torch.from_numpy(inputs)).detach()
            is_hard = labels[:, 0] | (odds.sigmoid().numpy()[:, 0] > _HARD)
        kept = is_hard | (rng.random(len(labels)) < _EASY_SHARE)
        parts.append((inputs[kept], labels[kept], np.where(is_hard, 1, 1 / _EASY_SHARE)[kept]))
    inputs, labels, weights = map(np.concatenate, zip(*parts, strict=True))
    return inputs, labels, weights


def fit(data: Examples, epochs: int) -> nn.Sequential:
    """Fit a network by weighted cross-entropy."""
    torch.manual_seed(0)
    inputs, labels, weights = (torch.as_tensor(part, dtype=torch.float32) for part in data)
    wide, narrow = _HIDDEN
    layers = nn.Linear(FEATURES, wide), nn.Linear(wide, narrow), nn.Linear(narrow, 2)
    network = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    batches = len(labels) // _BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=epochs * batches)
    for _ in range(epochs):
        for rows in torch.randperm(len(labels))[: batches * _BATCH].view(batches, _BATCH):
            odds, weight = network(inputs[rows]), weights[rows, None]
            loss = nn.functional.binary_cross_entropy_with_logits(odds, labels[rows], weight)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    return network


def as_classifier(network: nn.Sequential) -> Classifier:
    """Return a network's weights as NumPy arrays."""
    return Classifier(*(array.detach().numpy().T for array in network.parameters()))
