"""Whole `hpcdiff sweep` commands on one rank and on several, start-up and writing included."""

import tempfile
from functools import partial
from pathlib import Path

from harness import best_seconds, hpcdiff, options, show

# In `uneven`, one point of 16 holds nearly all the work, and its runs either die or explode.
CASES = {
    "uneven": (6000, '"barabasi-albert:50000,5"', [0.001 * step for step in range(1, 16)] + [0.3]),
    "even": (500, '"watts-strogatz:50000,10,0.1"', [0.3 + 0.01 * step for step in range(16)]),
    "many-points": (10_000, '"barabasi-albert:10000,5"', [1e-5 * step for step in range(3000)]),
}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--case", choices=CASES, default="uneven")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--scale", type=float, default=2, help="multiplies the runs")
    args = parser.parse_args()
    runs, graph, chances = CASES[args.case]
    runs = round(runs * args.scale)
    with tempfile.TemporaryDirectory() as folder:
        file, output = Path(folder, "sweep.toml"), Path(folder, "results.h5")
        file.write_text(f'model = "ic"\nruns = {runs}\n[grid]\ngraph = [{graph}]\np = {chances}')
        rivals = {
            str(ranks): partial(hpcdiff, "sweep", file, "-o", output, ranks=ranks)
            for ranks in (1, args.ranks)
        }
        seconds = best_seconds(rivals, args.repeats)
    speedup = seconds["1"] / seconds[str(args.ranks)]
    show({"runs": runs * len(chances), "seconds_by_ranks": seconds, "speedup": speedup}, args)


if __name__ == "__main__":
    main()
