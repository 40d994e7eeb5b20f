import json
from datetime import timedelta

import h5py
import numpy as np
import pytest

from hpcdiff import HpcdiffError
from hpcdiff.durations import in_time_unit
from hpcdiff.errors import import_extra
from hpcdiff.io.storage.atomic import atomic_path
from hpcdiff.io.storage.hdf5 import create_file, open_file, to_json
from hpcdiff.memory import require_memory
from hpcdiff.rng import stream_key


@pytest.mark.parametrize(
    ("duration", "unit", "expected"),
    [
        ("90s", "m", 1.5),
        ("2.5h", "s", 9000),
        ("7d", "h", 168),
        ("2h", "ms", 7_200_000),
        (timedelta(minutes=20), "s", 1200),
        (0.45, None, 0.45),
        ("1e-5", None, 1e-5),
    ],
)
def test_durations(duration, unit, expected):
    assert in_time_unit(duration, unit) == expected


@pytest.mark.parametrize("text", ["", "-1h", "2 fortnights", "nan", "1e999s", "1,5h"])
def test_what_is_not_a_duration(text):
    with pytest.raises(HpcdiffError, match="not a duration"):
        in_time_unit(text, "s")


def test_a_unit_cannot_apply_to_bare_numbers():
    with pytest.raises(HpcdiffError, match="--time-unit"):
        in_time_unit("2h", None)


def test_keys_differ_by_seed_and_purpose():
    keys = stream_key(1, "a", 11), stream_key(11, "a", 1), stream_key(1, "a1", 1)
    assert len(set(keys)) == 3
    with pytest.raises(HpcdiffError, match="seed"):
        stream_key(-1)


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    target = tmp_path / "out.txt"
    target.write_text("old")
    with pytest.raises(ZeroDivisionError), atomic_path(target) as partial:
        partial.write_text("new")
        raise ZeroDivisionError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_stays_private(tmp_path):
    target = tmp_path / "out.txt"
    target.touch(mode=0o600)
    with atomic_path(target) as partial:
        partial.write_text("new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)


def test_files_say_what_they_are_and_newer_ones_are_refused(tmp_path):
    path = tmp_path / "file.h5"
    with create_file(path, "trial", {"dim": np.int64(3)}, seed=7):
        pass
    with open_file(path, "trial") as file:
        assert (json.loads(file.attrs["parameters"]), file.attrs["seed"]) == ({"dim": 3}, 7)
    with pytest.raises(HpcdiffError, match="is a trial file"):
        open_file(path, "cascades")
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(HpcdiffError, match="upgrade"):
        open_file(path)


def test_json_is_strict():
    assert (
        to_json({"a": np.array([1, np.nan]), "b": float("inf")}) == '{"a": [1.0, null], "b": null}'
    )


def test_a_missing_extra_names_its_install_command():
    with pytest.raises(HpcdiffError, match=r'pip install ".\[analysis\]"'):
        import_extra("absent_module", "analysis")


def test_work_that_cannot_fit_is_refused():
    with pytest.raises(HpcdiffError, match="use less"):
        require_memory(2**60, "this", "use less")
