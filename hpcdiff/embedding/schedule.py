"""The cascade layer's steps, penalty and stop, each a function of the epochs so far.

The first epochs withhold some responses. How the model scores them sets the penalty, and when it
stops scoring them better they are given back for the last epochs.
"""

import os

import numpy as np

from hpcdiff.embedding.history import History

K = eval(os.environ.get("KNOBS", "{}"))
STEPS = K.get("steps", 3)  # that a row takes in an epoch
PENALTY_POWER = K.get("lp", 0.65)  # A row's penalty grows with this power of its events.
WITHHELD_SHARE, MOST_WITHHELD = 0.05, 100_000

_STEP_DECAY, _SMALLEST_STEP = K.get("dec", 0.82), 0.1
_LEAST_TRIALS, _MOST_TRIALS, _FINAL_EPOCHS = 5, 8, 4
_LEAST_GAIN = K.get("gain", 0.002)  # nats a withheld response, in an epoch
_FIRST_PENALTY = K.get("l2", 0.7)


def own_epochs(history: History) -> History:
    """Those of a format 1 checkpoint followed no schedule."""
    return [epoch for epoch in history if "penalty" in epoch]


def trials(history: History) -> History:
    return [epoch for epoch in history if "withheld_gain" in epoch]


def step_share(epochs_done: int) -> float:
    return max(_STEP_DECAY**epochs_done, _SMALLEST_STEP)


def withholds(history: History) -> bool:
    """Whether the next epoch is another trial."""
    gains = [epoch["withheld_gain"] for epoch in trials(history)]
    settled = len(gains) >= _LEAST_TRIALS and gains[-1] - gains[-3] < 2 * _LEAST_GAIN
    return len(gains) == len(own_epochs(history)) < _MOST_TRIALS and not settled


def complete(history: History) -> bool:
    return len(own_epochs(history)) - len(trials(history)) >= _FINAL_EPOCHS


def penalty(history: History) -> float:
    tried = trials(history)
    if len(tried) < 3 or not K.get("g"):
        return _FIRST_PENALTY
    return float(K["a"] * np.clip(tried[-1]["carried_over"], 0.02, 1) ** -K["g"])
