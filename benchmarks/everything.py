"""Time every command and public function beside its peer: python benchmarks/everything.py [NAME...]

It needs the `bench` extra, and Linux or macOS. docs/speed.md defines the columns.
"""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from suite import cases, table
from suite.case import SIZES
from suite.runner import Runner


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"commands, functions, whole names of cases, or {', '.join(cases.SUBJECTS)}")
    add("--sizes", default=",".join(SIZES), help="default: %(default)s")
    add("--only", choices=["commands", "functions"])
    add("--seed", type=int, default=0, help="of the inputs")
    add("--cpu", action="store_true", help="count CPU seconds, which hold up on a busy machine")
    add("--own-caches", action="store_true", help="use your compile caches, and leave out the first runs")
    add("--cap", type=float, default=2.5, help="stop a peer at this multiple of bandcast's time (2.5)")
    add("--inputs", type=Path, metavar="FOLDER", help="keep the inputs here, and use those that are there")
    add("--list", action="store_true", help="only name the cases")
    add("-o", "--output", type=Path, metavar="FILE", help="also write every figure as JSON")
    asked = parser.parse_args()
    asked.sizes = asked.sizes.split(",")
    unknown = [size for size in asked.sizes if size not in SIZES]
    unknown += [name for name in asked.names if not cases.chosen([name])]
    if unknown:
        parser.error(f"no size or case is called {', '.join(unknown)}; see --list")
    return asked


def main() -> int:
    asked, start_s = arguments(), monotonic()
    chosen = cases.chosen(asked.names, asked.only)
    if asked.list:
        print(*(case.name for case in chosen), sep="\n")
        return 0
    rows = []
    with TemporaryDirectory() as scratch:
        runner = Runner(Path(scratch), asked.inputs, asked.seed, asked.cpu, asked.own_caches, asked.cap)
        print(f"Times are {'CPU' if asked.cpu else 'wall-clock'} seconds.\n\n{table.HEADING}", flush=True)
        for row in runner.rows(chosen, asked.sizes):
            rows.append(row)
            print(table.line(row), flush=True)
            if asked.output:  # after every row, so that an interrupt loses nothing
                figures = {"seed": asked.seed, "cpu": asked.cpu, "rows": [asdict(row) for row in rows]}
                asked.output.write_text(json.dumps(figures, indent=1))
    print(table.summary(rows))
    print(f"\nThe run took {(monotonic() - start_s) / 60:.1f} minutes.")
    return any(row.failure or row.peer_failure or row.over_budget for row in rows)


if __name__ == "__main__":
    sys.exit(main())
