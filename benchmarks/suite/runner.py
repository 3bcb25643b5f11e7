"""Run cases and their peers, each in a process of its own."""

import json
import os
import re
from collections.abc import Iterator
from compileall import compile_dir
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from time import monotonic

from suite import process
from suite.case import SIZES, Case
from suite.row import Row

LIMIT_S = 150  # for one run of bandcast
LEAST_CAP_S = 3  # for a peer
QUICK_S = 1  # a command or script that takes less runs twice
LONG_S = 4  # a function or peer that takes longer is not called again


class Failed(Exception):
    pass


@dataclass
class Runner:
    scratch: Path
    kept_inputs: Path | None
    seed: int
    cpu: bool
    own_caches: bool
    cap: float

    def rows(self, cases: list[Case], sizes: list[str]) -> Iterator[Row]:
        for package in ("bandcast", "suite"):  # as pip does when it installs
            compile_dir(Path(find_spec(package).origin).parent, quiet=2)
        plan = {case: [size for size in SIZES if size in sizes and size in case.sizes] for case in cases}
        paths = {size: self._make([case for case in cases if size in plan[case]], size) for size in sizes}
        for case in cases:
            cache = None if self.own_caches else Path(mkdtemp(dir=self.scratch))
            for size in plan[case]:
                row = Row(case.name, size, case.peer_label, case.has_limit)
                try:
                    self.time_bandcast(case, row, cache, paths[size], is_first=size == plan[case][0])
                    self.time_peer(case, row)
                except Failed as error:
                    row.failure = str(error)
                yield row

    def _make(self, cases: list[Case], size: str) -> dict[str, str]:
        names = dict.fromkeys(name for case in cases for name in case.inputs)
        return _answer(self._worker("make", " ".join(names), size))

    def time_bandcast(self, case: Case, row: Row, cache: Path | None, paths: dict, is_first: bool) -> None:
        """`cache` is the case's own, and starts empty. A run that adds nothing to it compiled nothing."""
        env = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME"], str(cache)) if cache else {}

        def run() -> tuple[dict, bool]:
            before = _files_in(cache)
            if case.is_command:
                figures = self._command(case, paths, env)
            else:
                timing = {"cap_s": LIMIT_S, "long_s": LONG_S}
                figures = _answer(self._worker("function", case.name, row.size, env, **timing))
            return figures, not cache or _files_in(cache) != before  # your own caches may be stale

        figures, compiled = run()
        if cache and is_first:
            row.first_s = figures["cold_s"]
            row.first_budget_s = case.first_budget_s if row.size == "small" else None
            if compiled:
                figures, compiled = run()
        if compiled or (case.is_command and figures["cold_s"] <= QUICK_S):
            figures = run()[0] | {"cold_s": figures["cold_s"]}
        vars(row).update(figures)

    def _command(self, case: Case, paths: dict[str, str], env: dict[str, str]) -> dict:
        args = [word.format(**paths) for word in f"{case.target} {case.job}".split()]
        with Path(paths[case.stdin] if case.stdin else os.devnull).open("rb") as stdin:
            done = _checked(self._python("-m", "bandcast", *args, env=env, stdin=stdin, limit_s=LIMIT_S))
        return {"cold_s": self._seconds(done), "warm_s": self._seconds(done), "peak_mb": done.peak_mb}

    def time_peer(self, case: Case, row: Row) -> None:
        cap_s = max(LEAST_CAP_S, self.cap * row.warm_s)
        if case.is_command:
            done = self._worker("script", case.peer, row.size, limit_s=cap_s)
            if self._seconds(done) < QUICK_S:
                done = self._worker("script", case.peer, row.size, limit_s=cap_s)
        else:
            done = self._worker("peer", case.peer, row.size, cap_s=cap_s, long_s=LONG_S)
        if done.failure:
            missing = re.match(r"ModuleNotFoundError: No module named '(\w+)", done.failure)
            row.peer_failure = f"missing: {missing[1]}" if missing else f"failed: {done.failure}"
        elif done.stopped:
            row.peer_s, row.peer_capped = cap_s, True
        elif case.is_command:
            row.peer_s, row.peer_mb = self._seconds(done), done.peak_mb
        else:
            row.peer_s, row.peer_mb = _answer(done)["warm_s"], _answer(done)["peak_mb"]

    def _worker(
        self, task: str, what: str, size: str, env: dict | None = None, limit_s: float = 0, **timing: float
    ) -> process.Finished:
        folder = (self.kept_inputs or self.scratch).resolve() / f"{size}-{self.seed}"
        order = {"task": task, "what": what, "folder": str(folder), "size": size, "seed": self.seed}
        order |= timing | {"cpu": self.cpu, "started_s": monotonic()}
        search = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.getenv("PYTHONPATH")]))
        env = (env or {}) | {"PYTHONPATH": search}
        return self._python("-m", "suite.worker", json.dumps(order), env=env, limit_s=limit_s)

    def _python(self, *args: str, **options) -> process.Finished:
        with TemporaryDirectory(dir=self.scratch) as folder:  # for what the job writes
            return process.python(*args, folder=Path(folder), cpu=self.cpu, **options)

    def _seconds(self, done: process.Finished) -> float:
        return done.cpu_s if self.cpu else done.wall_s


def _files_in(cache: Path | None) -> int:
    return sum(path.is_file() for path in cache.rglob("*")) if cache else 0


def _checked(done: process.Finished) -> process.Finished:
    if done.failure or done.stopped:
        raise Failed(f"failed: {done.failure}" if done.failure else f"timed out after {LIMIT_S} s")
    return done


def _answer(done: process.Finished) -> dict:
    return json.loads(_checked(done).stdout.splitlines()[-1])
