import zipfile
from dataclasses import replace

import numpy as np
from support import public_data

from hpcdiff import describe, import_data, read_cascades
from hpcdiff.forecast.virality.windows import Events


def test_cascades_that_began_earlier_have_no_age(tmp_path):
    data = read_cascades({"cascade": [*"aaabb"], "node": [*"xyzxy"], "time": [0, 5, 90, 2, 6]})
    import_data(replace(data, began_earlier=data.cascades.id == "a"), tmp_path / "d.h5")
    report = describe(tmp_path / "d.h5").report
    assert (report["cascades"], report["began_earlier"], report["duration"]["most"]) == (2, 1, 4)
    assert [row["cascade"] for row in report["largest_cascades"]] == ["b"]
    assert np.array_equal(Events.by_start(read_cascades(tmp_path / "d.h5")).time, [2, 6])


def mention(event, began, minute, source):
    stamps = (f"19700101{m // 60:02}{m % 60:02}00" for m in (began, minute))
    return "\t".join([str(event), *stamps, "1", source, '"url', *[""] * 10]) + "\n"


def test_files_zipped_or_not_with_old_events_and_a_gap(tmp_path):
    first = mention(5, 15, 15, "a.org") + mention(5, 15, 15, "") + mention(4, 0, 15, "a.org")
    with zipfile.ZipFile(tmp_path / "2.mentions.CSV.zip", "w") as archive:
        archive.writestr("2.mentions.CSV", first)
    later = [(5, 15, "a.org"), (5, 15, "b.org"), (6, 45, "b.org"), (7, 60, "c.org")]
    (tmp_path / "1.mentions.CSV").write_text("".join(mention(e, b, 60, s) for e, b, s in later))
    data = read_cascades(tmp_path)
    assert (data.events, data.time_unit, data.time.min()) == (5, "s", 900)
    assert sorted(data.cascades.id[data.began_earlier]) == ["4", "6"]
    counts = "dropped_without_source", "repeats_merged", "began_earlier", "missing_quarter_hours"
    assert [data.report[name] for name in counts] == [1, 1, 2, 2]
    assert data.report["longest_gaps"] == [{"from": "1970-01-01T00:30:00", "quarter_hours": 2}]


def test_old_events_in_a_public_file():
    path = public_data("gdelt-mentions/20150218230000.mentions.CSV")
    rows = [line.split(b"\t") for line in path.read_bytes().splitlines()]
    data = read_cascades(path)
    old = {row[0].decode() for row in rows if row[1] < row[2]}
    assert set(data.cascades.id[data.began_earlier]) == old
    assert (len(old), len(data.cascades)) == (3_310, 5_581)
