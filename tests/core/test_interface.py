"""What every public name promises, whatever its subject."""

import inspect
import re

import pytest
from sklearn.base import clone
from support import ROOT, run_python

import hpcdiff
from hpcdiff import HpcdiffError, Report
from hpcdiff.estimator import Estimator

PUBLIC = {name: getattr(hpcdiff, name) for name in hpcdiff.__all__}
FUNCTIONS = [name for name, each in PUBLIC.items() if inspect.isfunction(each)]
ESTIMATORS = [e for e in PUBLIC.values() if inspect.isclass(e) and issubclass(e, Estimator)]
EVENTS = {"cascade": [1, 1, 2, 2], "node": ["a", "b", "a", "c"], "time": [0, 5, 9, 11]}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_check_their_calls_and_have_real_types(name):
    assert hasattr(PUBLIC[name], "__wrapped__")
    assert not re.search(r"(:|->) (typing\.)?Any\b", str(inspect.signature(PUBLIC[name])))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hpcdiff.generate_sbm(blokcs=3), "'blokcs'; did you mean blocks"),
        (lambda: hpcdiff.generate_sbm(blocks="many"), "blocks must be a whole number"),
        (lambda: hpcdiff.generate_sbm(cut=[1]), "cut must be a number"),
        (lambda: hpcdiff.read_cascades(EVENTS, time_colum="t"), "did you mean time_column"),
        (lambda: hpcdiff.read_cascades(EVENTS, time_column=1.5), "time_column must be"),
        (lambda: hpcdiff.train(EVENTS, 7), "output must be"),
        (lambda: hpcdiff.train(EVENTS, "m.h5", comm="world"), "comm must be"),
        (lambda: hpcdiff.train(EVENTS, "m.h5", epoch=2), "did you mean epochs"),
        (lambda: hpcdiff.info(3), "path must be"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(HpcdiffError, match=message):
        call()


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_estimators_follow_scikit_learn(kind):
    estimator = kind(seed=1234)
    assert estimator.get_params().keys() == inspect.signature(kind.__init__).parameters.keys() - {
        "self"
    }
    assert clone(estimator).get_params() == estimator.get_params()
    assert repr(estimator.set_params(seed=5)) == f"{kind.__name__}(seed=5)"
    for call, message in [
        (lambda: estimator.fit(EVENTS, seed=8), "seed is an option of the estimator"),
        (lambda: estimator.set_params(sede=1), "did you mean seed"),
        (lambda: kind(sede=1), "did you mean seed"),
        (lambda: estimator.set_params(seed="x"), "seed must be a whole number"),
        (lambda: estimator.save("model.h5"), "not fitted"),
    ]:
        with pytest.raises(HpcdiffError, match=message):
            call()
    assert estimator.seed == 5


def test_a_report_is_a_dict_that_prints_as_the_command_does():
    report = Report(train_seconds=0.5, converged=True)
    assert report == report() == {"train_seconds": 0.5, "converged": True}
    assert str(report) == "train seconds: 0.5\nconverged: yes"
    assert report("converged") == report.without("train_seconds") == {"converged": True}


def test_importing_the_package_loads_no_library():
    assert (
        run_python("-c", "import hpcdiff, sys; assert 'numpy' not in sys.modules").returncode == 0
    )


def test_no_module_imports_the_public_names():
    """They lead to every subject, past the import rules."""
    through_root = re.compile(r"^\s*(from hpcdiff import|import hpcdiff$)", re.M)
    sources = (ROOT / "hpcdiff").rglob("*.py")
    assert [path for path in sources if through_root.search(path.read_text())] == []
