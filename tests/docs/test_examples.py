"""Each page's examples run in order, in one folder. A guide starts with that folder empty."""

import ast
import re
import shlex
import sys
from pathlib import Path

import pytest
import typer

from bandcast import registry
from bandcast.cli import app

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = {
    page.relative_to(ROOT).as_posix(): blocks
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if (blocks := BLOCK.findall(page.read_text(encoding="utf-8")))
}
# These need a receiver or a cluster, or take minutes or for ever. A command among them is only parsed.
NOT_RUN = re.compile(r"bandcast[ .]watch|--scheduler|scheduler=|experiment|tune_s=|--time 10min|found\.runs")


def commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        if line.startswith("bandcast "):
            words = shlex.split(line, comments=True)[1:]
            yield (
                line,
                [str(path) for word in words for path in ("*" in word and Path().glob(word)) or [word]],
            )


def parse(words):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    command.make_context("bandcast", words)


@pytest.fixture
def forgotten():
    """Take back the models that a page registers, and the modules that it writes."""
    yield
    registry._models.cache_clear()
    for name, module in list(sys.modules.items()):
        if Path(getattr(module, "__file__", None) or "/").parent == Path.cwd():
            del sys.modules[name]


@pytest.mark.filterwarnings("ignore::bandcast.BandcastWarning")
@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, cli, give, forgotten):
    names = {} if "guides/" in page else give("".join(block for _, block in PAGES[page]))
    names["__name__"] = "__main__"
    for language, block in PAGES[page]:
        if language == "sh":
            for line, words in commands(block):
                if NOT_RUN.search(line):
                    parse(words)
                else:
                    ran = cli(*words)
                    assert ran.code == 0, f"{line}\n{ran.err}"
        elif file := re.match(r"# (\w+\.py)\n", block):
            Path(file[1]).write_text(block, encoding="utf-8")
        else:
            for statement in ast.parse(block).body:
                if not NOT_RUN.search(ast.unparse(statement)):
                    exec(compile(ast.Module([statement], []), page, "exec"), names)
