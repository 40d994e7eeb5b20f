import pytest

from hpcdiff import generate_sbm


@pytest.fixture(scope="session")
def sbm_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("sbm") / "data.h5"
    generate_sbm(blocks=20, cascades=1000, output=path)
    return path
