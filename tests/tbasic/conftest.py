import pytest

from hpcdiff.tbasic.corpus import read_corpus
from hpcdiff.tbasic.estimator import TBasic
from hpcdiff.tbasic.generator import generate_posts


@pytest.fixture(scope="session")
def made():
    return generate_posts(users=1500, topics=8, first_users=40)


@pytest.fixture(scope="session")
def corpus(made):
    return read_corpus(made.posts, made.follows)


@pytest.fixture(scope="session")
def fitted(corpus):
    return TBasic().fit(corpus)


@pytest.fixture(scope="session")
def folder(made, fitted, tmp_path_factory):
    path = tmp_path_factory.mktemp("posts")
    made.save(path)
    fitted.save(path / "fitted.h5")
    return path
