"""benchmarks/everything.py covers the whole product, and reports what it finds. No time is asserted."""

import ast
import sys
from pathlib import Path

import pytest
import typer

import bandcast
from bandcast import cli

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from suite import cases, process, table
from suite.inputs import Inputs
from suite.row import Row
from suite.runner import Runner

# JAX warns of any fork, though this child only sets a timer before it starts a new program.
pytestmark = pytest.mark.filterwarnings("ignore:os.fork")

METHODS = {
    "Model": ["predict", "p_clear", "save"],
    "hops.Model": ["predict", "probabilities", "save"],
    "maps.Model": ["predict", "query", "save"],
}


def commands(group):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from (f"{name} {inner}" for inner in commands(command))
        else:
            yield name


def functions():
    for prefix in ("", "hops.", "maps.", "report.", "simulate."):
        stub = Path(bandcast.__file__).parent / prefix.rstrip(".") / "__init__.pyi"  # importing would be slow
        for line in ast.parse(stub.read_text()).body:
            if isinstance(line, ast.ImportFrom) and line.module:  # `from . import x` is a module
                yield from (prefix + alias.name for alias in line.names if alias.name.islower())
    yield from (f"{model}.{method}" for model, methods in METHODS.items() for method in methods)


def targets(only):
    return {case.target for case in cases.chosen([], only)}


def test_every_command_has_a_case():
    assert targets("commands") == {"--help", *commands(typer.main.get_command(cli.app))}


def test_every_public_function_has_a_case():
    assert targets("functions") == set(functions())


def test_cases_have_names_of_their_own_and_labelled_peers():
    assert len(cases.ALL) == len(cases.chosen([]))
    assert all(case.peer_label for case in cases.ALL.values())


def test_inputs_follow_the_seed_and_the_size(tmp_path):
    def levels(folder, size, seed):
        return Inputs(tmp_path / folder, size, seed).get("level_db")

    assert (levels("a", "small", 1) == levels("b", "small", 1)).all()
    assert (levels("a", "small", 1) != levels("c", "small", 2)).mean() > 0.9
    assert levels("d", "usual", 1).size == 10 * levels("a", "small", 1).size


def test_a_process_that_fails_or_runs_on_says_so():
    assert process.python("-c", "1 / 0").failure == "ZeroDivisionError: division by zero"
    endless = process.python("-c", "while True: pass", limit_s=0.05, cpu=True)
    assert (endless.stopped, endless.failure) == (True, None)


def test_a_missing_peer_is_reported(tmp_path, monkeypatch):
    (tmp_path / "pandas.py").write_text("import no_such_library")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    row = Row("plan()", "small", "pandas", False, warm_s=1.0, peak_mb=1)
    Runner(tmp_path, None, 0, True, True, 3).time_peer(cases.ALL["plan()"], row)
    assert "**missing: no_such_library**" in table.line(row)


@pytest.fixture
def rows():
    def row(case, size, warm_s, peer_s, **more):
        return Row(case, size, "peer", False, warm_s=warm_s, peer_s=peer_s, peak_mb=100, **more)

    return [
        row("worst", "small", 4, 1, first_s=5, first_budget_s=1),
        row("square", "usual", 1, 5, peer_capped=True),
        row("square", "large", 100, 150),
        row("good", "usual", 1, 2),
        row("good", "large", 10, 20),
        Row("broken", "small", "peer", False, failure="timed out"),
    ]


def test_the_summary_names_each_shortfall(rows):
    _, compact, budgets, growing, failed, gaps = table.summary(rows).split("\n## ")
    assert "≥ 5.0x, 1.5x" in compact
    assert budgets.splitlines()[2:] == ["- worst: 5.0 s of 1 s, **over**"]
    assert growing.splitlines()[2:] == ["- square: **100x**, 1.0x"]
    assert failed.splitlines()[2:] == ["- broken, small: timed out"]
    assert gaps.splitlines()[2:] == ["- worst: small 0.25x (4.0 s)", "- square: large 1.5x (100 s)"]
