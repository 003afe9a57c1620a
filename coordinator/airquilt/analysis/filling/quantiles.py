"""A small neural network that gives an error's median and its 5th and 95th percentiles.

It has two hidden layers, and is trained on the pinball loss by AdamW. Its interval is then scaled to hold 90%
of the errors in hours that it was not trained on (split conformal prediction).
"""

from itertools import pairwise

import numpy as np

from airquilt.analysis.filling.scale import Reals
from airquilt.analysis.model import Ints

LEVELS = np.array([0.5, 0.05, 0.95], np.float32)  # In the order of an Estimate.
WIDTHS = (96, 48)
BATCH, EPOCHS, STEPS = 256, 4, (300, 12_000)
LEARNING_RATE, WARM_UP_STEPS, WEIGHT_DECAY = 3e-3, 100, 0.1
SOFT_EDGE = 0.1  # Within this many typical errors of zero, the loss is rounded off.
HELD_OUT, BLOCKS = 10, 200  # Every tenth of so many stretches of time.
LOSS_NOISE = 0.3  # So few stretches cannot tell apart trusts whose gains differ by this share.
ROWS_AT_ONCE = 50_000


class QuantileNetwork:
    """Learn `errors` from (row, feature) `features`. Each row has its hour, and its weight in the loss."""

    def __init__(
        self, features: Reals, errors: Reals, hours: Ints, weights: Reals, rng: np.random.Generator
    ) -> None:
        sample = features[:: len(features) // ROWS_AT_ONCE + 1]
        self._centre = np.median(sample, axis=0)
        self._spread = 2 * np.abs(sample - self._centre).mean(axis=0) + 1e-6
        self._unit = np.abs(errors).mean() + 1e-9
        sizes = (features.shape[1], *WIDTHS, len(LEVELS))
        self._weights = [rng.normal(0, a**-0.5, (a, b)).astype(np.float32) for a, b in pairwise(sizes)]
        self._weights[-1] *= 0.1
        self._biases = [np.zeros(size, np.float32) for size in sizes[1:]]
        self._biases[-1] += np.quantile(errors / self._unit, LEVELS)
        self._trust, self._stretch = 1.0, 1.0

        held = hours * BLOCKS // (hours.max() + 1) % HELD_OUT == HELD_OUT // 2
        if held.all() or not held.any():
            held = np.arange(len(hours)) % 2 == 0
        weights = weights / weights.mean()
        self._train(features, errors / self._unit, weights, np.flatnonzero(~held), rng)
        self._calibrate(features[held], errors[held], weights[held])

    def _layers(self, features: Reals) -> list[Reals]:
        layers = [1.5 * np.arcsinh((features - self._centre) / self._spread)]
        for weight, bias in zip(self._weights[:-1], self._biases, strict=False):
            layers.append(np.maximum(layers[-1] @ weight + bias, 0))
        return [*layers, layers[-1] @ self._weights[-1] + self._biases[-1]]

    def _train(
        self, features: Reals, targets: Reals, weights: Reals, rows: Ints, rng: np.random.Generator
    ) -> None:
        parameters = [*self._weights, *self._biases]
        moments = [(np.zeros_like(each), np.zeros_like(each)) for each in parameters]
        steps = int(np.clip(EPOCHS * len(rows) / BATCH, *STEPS))
        for step in range(steps):
            batch = rows[rng.integers(len(rows), size=BATCH)]
            *layers, output = self._layers(features[batch])
            above = (0.5 + (output - targets[batch, None]) / (2 * SOFT_EDGE)).clip(0, 1)
            slopes = [(above - LEVELS) * weights[batch, None] / BATCH]
            for weight, layer in zip(self._weights[:0:-1], layers[:0:-1], strict=True):
                slopes.insert(0, slopes[0] @ weight.T * (layer > 0))
            gradients = [layer.T @ slope for layer, slope in zip(layers, slopes, strict=True)]
            gradients += [slope.sum(axis=0) for slope in slopes]
            rate = LEARNING_RATE * min((step + 1) / WARM_UP_STEPS, 1) * (1 - step / steps)
            for parameter, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
                # The offsets keep the moments of an idle unit from decaying into slow, subnormal numbers.
                mean += 0.1 * (gradient - mean) + 1e-20
                square += 0.01 * (gradient**2 - square) + 1e-20
                parameter -= rate * (mean / (np.sqrt(square) + 1e-8) + WEIGHT_DECAY * parameter)

    def _calibrate(self, features: Reals, errors: Reals, weights: Reals) -> None:
        """With little to learn from, the correction does harm, and is then trusted less or not at all."""
        trusts = np.linspace(0, 1, 5)
        correction = self.predict(features)[0]
        losses = np.abs(errors - trusts[:, None] * correction) @ weights
        self._trust = float(trusts[losses <= losses.min() + LOSS_NOISE * (losses[0] - losses.min())].max())
        median, low, high = self.predict(features)
        reach = np.where(errors < median, median - low, high - median)
        self._stretch = float(np.quantile(np.abs(errors - median) / (reach + 1e-12), 0.9))

    def predict(self, features: Reals) -> Reals:
        """The median, the low end and the high end, as (3, row)."""
        pieces = np.array_split(features, len(features) // ROWS_AT_ONCE + 1)
        median, low, high = np.concatenate([self._layers(piece)[-1] for piece in pieces]).T
        below, above = (
            self._stretch * np.maximum(reach, SOFT_EDGE) for reach in (median - low, high - median)
        )
        return np.asarray(self._unit * (self._trust * median + np.array([0 * median, -below, above])))
