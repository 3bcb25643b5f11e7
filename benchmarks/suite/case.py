"""What a case is. Jobs and peers ask for their inputs by the names of their parameters."""

import ast
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cache
from pathlib import Path

SIZES = {"small": 1, "usual": 10, "large": 100}  # every input is this many times its small size
ONE_SIZE = ("small",)  # for a job without an input


@dataclass(frozen=True)
class Case:
    target: str  # the command, or the function's name within bandcast
    job: str | Callable  # a command's arguments, with inputs in braces; or a call
    peer: str  # "module.function" in peers/
    _: KW_ONLY
    variant: str = ""
    sizes: tuple[str, ...] = tuple(SIZES)
    stdin: str | None = None  # the input that a command is fed
    first_budget_s: float | None = None

    @property
    def is_command(self) -> bool:
        return isinstance(self.job, str)

    @property
    def name(self) -> str:
        name = f"bandcast {self.target}" if self.is_command else f"{self.target}()"
        return f"{name}, {self.variant}" if self.variant else name

    @property
    def has_limit(self) -> bool:
        return self.peer.startswith(("limits.", "imports."))

    @property
    def peer_label(self) -> str:
        """The first line of the peer's docstring."""
        return ast.get_docstring(_peer_source(self.peer)).splitlines()[0].removesuffix(".")

    @property
    def inputs(self) -> list[str]:
        own = re.findall(r"{(\w+)}", self.job) if self.is_command else parameters(self.job)
        peers = [parameter.arg for parameter in _peer_source(self.peer).args.args]
        return [*own, *peers, *filter(None, [self.stdin])]


def parameters(function: Callable) -> list[str]:
    return list(function.__code__.co_varnames[: function.__code__.co_argcount])


@cache
def _peer_source(peer: str) -> ast.FunctionDef:
    """Parsed and not imported, since its library may be missing."""
    module, name = peer.split(".")
    tree = ast.parse((Path(__file__).parent / "peers" / f"{module}.py").read_text())
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}[name]
