import pytest
from virality_data import QUICK, SPANS, planted

from hpcdiff.forecast.virality.estimator import ViralityPredictor


@pytest.fixture(scope="session")
def predictor():
    return ViralityPredictor(**SPANS, **QUICK).fit(planted(3000), time_unit="s")


@pytest.fixture(scope="session")
def new():
    return planted(3000, seed=1)
