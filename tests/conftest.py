import pytest
from hypothesis import HealthCheck, settings

import hpcdiff

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A small generated data file, and a model of it."""
    data, model = (tmp_path_factory.mktemp("planted") / name for name in ("data.h5", "model.h5"))
    hpcdiff.generate_sbm(blocks=6, block_size=50, cascades=600, cut=0.3, output=data)
    hpcdiff.train(data, model, dim=16)
    return data, model
