"""Importing a CSV file, beside pandas reading, encoding, de-duplicating and sorting it.

hpcdiff also orders the rows for locality, groups the events both ways and writes its file.
pandas runs in several ways, and its fastest counts.
"""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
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


def timed_import(path: Path, output: Path, memory: str | None) -> dict[str, object]:
    start = time.perf_counter()
    report = import_data(path, output, memory=memory)
    seconds = time.perf_counter() - start
    return {
        "memory": memory or "default",
        **report("events", "spilled"),
        "seconds": seconds,
        "ns_per_event": 1e9 * seconds / report["events"],
        "peak_megabytes": peak_memory() / 1e6,
    }


def alone(path: Path, output: Path, bounds: list[str], repeats: int) -> dict[str, object]:
    """Each import has a process of its own, so that the peak is its own too."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        runs = [
            pool.submit(timed_import, path, output, None if bound == "default" else bound).result()
            for bound in bounds * repeats
        ]
    best = [min(runs[i :: len(bounds)], key=lambda run: run["seconds"]) for i in range(len(bounds))]
    return {"file_megabytes": output.stat().st_size / 1e6, "results": best}


def beside_pandas(path: Path, output: Path, repeats: int) -> dict[str, object]:
    kept: dict[str, int] = {}
    rivals = {"hpcdiff": lambda: kept.update(hpcdiff=import_data(path, output)["events"])}
    for name, way in PANDAS.items():
        rivals[f"pandas_{name}"] = lambda n=name, w=way: kept.update({n: len(w(path))})
    seconds = best_seconds(rivals, repeats)
    assert len(set(kept.values())) == 1, f"the results differ: {kept}"
    peer = min(value for name, value in seconds.items() if name != "hpcdiff")
    return {"events": kept["hpcdiff"], "seconds": seconds, "speedup": peer / seconds["hpcdiff"]}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--ids", choices=["numeric", "text"], default="numeric")
    parser.add_argument("--input", type=Path, help="keep the CSV file here, or reuse it")
    parser.add_argument("--alone", action="store_true", help="skip pandas, and report memory")
    parser.add_argument("--memory", nargs="+", default=["default"], help="bounds to try alone")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path, output = args.input or Path(folder, "events.csv"), Path(folder, "data.h5")
        if not path.exists():
            write_input(path, args.events, args.ids)
        if args.alone:
            report = alone(path, output, args.memory, args.repeats)
        else:
            report = beside_pandas(path, output, args.repeats)
        show({"csv_megabytes": path.stat().st_size / 1e6, **report}, args)


if __name__ == "__main__":
    main()
