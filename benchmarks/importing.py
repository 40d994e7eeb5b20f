"""Importing a CSV file, beside pandas reading, encoding, de-duplicating and sorting it.

hpcdiff also orders the rows for locality, groups the events both ways and writes its file.
pandas runs in several ways, and its fastest counts.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import best_seconds, options, show
from inputs import skewed_events

from hpcdiff.io.sources import import_data
from hpcdiff.io.tables.writer import coded, write_table
from hpcdiff.memory import peak_memory


def write_input(path: Path, events: int, ids: str) -> None:
    columns = skewed_events(events)
    if ids == "text":
        for name, form in ("cascade", "story-{:032x}"), ("node", "https://news.example.org/{:x}"):
            texts = [form.format(code * 2654435761) for code in range(columns[name].max() + 1)]
            columns[name] = coded(texts, columns[name])
    write_table(path, columns)


def pandas_encoded(path: Path) -> pd.DataFrame:
    """Numeric ids are read as integers, which is quicker than keeping them as text."""
    frame = pd.read_csv(path, engine="pyarrow")
    for name in "cascade", "node":
        frame[name] = pd.factorize(frame[name])[0].astype(np.int32)
    return frame


def pandas_sort_then_drop(path: Path) -> pd.DataFrame:
    frame = pandas_encoded(path).sort_values(["cascade", "time"])
    return frame.drop_duplicates(["cascade", "node"])


def pandas_packed_keys(path: Path) -> pd.DataFrame:
    """One integer key for each step, which works only because the times are small integers."""
    frame = pandas_encoded(path)
    frame["key"] = frame["cascade"].astype(np.int64) * 2**32 + frame["time"]
    frame = frame.sort_values("key", ignore_index=True)
    return frame[~(frame["cascade"].astype(np.int64) * 2**32 + frame["node"]).duplicated()]


PANDAS = {"sort_then_drop": pandas_sort_then_drop, "packed_keys": pandas_packed_keys}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--ids", choices=["numeric", "text"], default="numeric")
    parser.add_argument("--input", type=Path, help="keep the CSV file here, or reuse it")
    parser.add_argument("--alone", action="store_true", help="skip pandas, and report memory")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path, output = args.input or Path(folder, "events.csv"), Path(folder, "data.h5")
        if not path.exists():
            write_input(path, args.events, args.ids)
        kept: dict[str, int] = {}
        rivals = {"hpcdiff": lambda: kept.update(hpcdiff=import_data(path, output)["events"])}
        for name, way in {} if args.alone else PANDAS.items():
            rivals[f"pandas_{name}"] = lambda n=name, w=way: kept.update({n: len(w(path))})
        seconds = best_seconds(rivals, args.repeats)
        assert len(set(kept.values())) == 1, f"the results differ: {kept}"
        events = kept["hpcdiff"]
        report = {"events": events, "csv_megabytes": path.stat().st_size / 1e6, "seconds": seconds}
        if args.alone:
            report["peak_bytes_per_event"] = peak_memory() / events
            report["file_bytes_per_event"] = output.stat().st_size / events
        else:
            peers = (value for name, value in seconds.items() if name != "hpcdiff")
            report["speedup"] = min(peers) / seconds["hpcdiff"]
    show(report, args)


if __name__ == "__main__":
    main()
