"""The cascade layer's steps, penalty and stop, each a function of the epochs so far.

The first epochs withhold some responses. How the model scores them sets the penalty, and when it
stops scoring them better they are given back for the last epochs.
"""

import numpy as np

from hpcdiff.embedding.history import History

STEPS = 2  # that a row takes in an epoch
PENALTY_POWER = 0.7  # A row's penalty grows with this power of its events.
WITHHELD_SHARE, MOST_WITHHELD = 0.05, 100_000

_STEP_DECAY, _SMALLEST_STEP = 0.85, 0.1
_LEAST_TRIALS, _MOST_TRIALS, _FINAL_EPOCHS = 5, 7, 3
MOST_EPOCHS = _MOST_TRIALS + _FINAL_EPOCHS
_LEAST_GAIN = 0.002  # in the withheld responses' lead, an epoch
# The less of the training responses' lead carries over to withheld ones, the higher the penalty.
_CARRIED_OVER, _PENALTIES = (0.1, 0.7), (0.78, 0.46)
_FIRST_PENALTY, _TRIALS_TO_JUDGE = 0.6, 3


def own_epochs(history: History) -> History:
    """Those of a format 1 checkpoint followed no schedule."""
    return [epoch for epoch in history if "penalty" in epoch]


def trials(history: History) -> History:
    return [epoch for epoch in history if "withheld_lead" in epoch]


def step_share(epochs_done: int) -> float:
    return max(_STEP_DECAY**epochs_done, _SMALLEST_STEP)


def withholds(history: History) -> bool:
    """Whether the next epoch is another trial."""
    leads = [epoch["withheld_lead"] for epoch in trials(history)]
    settled = len(leads) >= _LEAST_TRIALS and leads[-1] - leads[-3] < 2 * _LEAST_GAIN
    return len(leads) == len(own_epochs(history)) < _MOST_TRIALS and not settled


def complete(history: History) -> bool:
    return len(own_epochs(history)) - len(trials(history)) >= _FINAL_EPOCHS


def penalty(history: History) -> float:
    tried = trials(history)
    if len(tried) < _TRIALS_TO_JUDGE:
        return _FIRST_PENALTY
    return float(np.interp(tried[-1]["carried_over"], _CARRIED_OVER, _PENALTIES))
