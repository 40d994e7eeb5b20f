from dataclasses import replace

import numpy as np

from hpcdiff import describe, import_data, read_cascades
from hpcdiff.forecast.virality.windows import Events


def test_cascades_that_began_earlier_have_no_age(tmp_path):
    data = read_cascades({"cascade": [*"aaabb"], "node": [*"xyzxy"], "time": [0, 5, 90, 2, 6]})
    import_data(replace(data, began_earlier=data.cascades.id == "a"), tmp_path / "d.h5")
    report = describe(tmp_path / "d.h5").report
    assert (report["cascades"], report["began_earlier"], report["duration"]["most"]) == (2, 1, 4)
    assert [row["cascade"] for row in report["largest_cascades"]] == ["b"]
    assert np.array_equal(Events.by_start(read_cascades(tmp_path / "d.h5")).time, [2, 6])
