"""Outputs that are written whole or not at all."""

import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from bandcast.errors import BandcastError

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]
_PAIRS = (".sigmf-meta", ".sigmf-data"), (".bin", ".met")  # naming either reads both
_NO_LOGS = {".html", ".json", ".model", ".png", ".bmp", ".jpg", ".pdf", ".md", ".ini", ".db"}
# A spreadsheet starts a cell at a semicolon or a tab too, depending on its locale.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \"]*[-+=@])(?![-+]?[\d.]+(?:[eE][-+]?\d+)?(?:;|\Z))")


def natural_order(name: str) -> list[str]:
    """A sorting key that puts scan9 before scan10."""
    return [part.zfill(30) if part.isdecimal() else part for part in re.split(r"(\d+)", name.casefold())]


def in_folder(folder: Path) -> list[Path]:
    """The files in a folder that may be logs, by name. Of a pair of files, one stands for both."""
    left_out = _NO_LOGS | {second for _, second in _PAIRS}
    found = [file for file in folder.glob("[!.]*") if file.is_file() and file.suffix.lower() not in left_out]
    found += [store for store in folder.glob("[!.]*.zarr") if store.is_dir()]
    return sorted(found, key=lambda file: natural_order(file.name))


def check_outputs(paths: Iterable[PathLike | None], inputs: Collection[object] = ()) -> None:
    """`check_output` for several outputs, which need a file each."""
    taken = set()
    for path in filter(None, paths):
        check_output(path, inputs)
        if Path(path).resolve() in taken:
            raise BandcastError(f"{path}: two outputs name this; they need a file each.")
        taken.add(Path(path).resolve())


def check_output(path: PathLike | None, inputs: Iterable[object] = (), *, store: bool = False) -> None:
    """Refuse, before any long work, an output that cannot be written or that is one of the inputs."""
    if path is None:
        return
    path = Path(path)
    if path.is_dir() and not store:
        raise BandcastError(f"{path}: this is a folder; name a file to write.")
    if not path.parent.is_dir():
        raise BandcastError(f"{path}: the folder {path.parent} does not exist.")
    sources = [Path(source) for source in inputs if isinstance(source, str | os.PathLike)]
    sources += [source.expanduser() for source in sources if source.parts[:1] == ("~",)]
    sources += [file for source in sources if source.is_dir() for file in in_folder(source)]
    read = (file for source in sources for file in _read_with(source))
    if path.exists() and any(file.exists() and path.samefile(file) for file in read):
        raise BandcastError(f"{path}: this is also an input, and writing would destroy it.")
    for source in sources:
        if (source / "zarr.json").is_file() and source.resolve() in path.resolve().parents:
            raise BandcastError(f"{path}: this lies inside the store {source}, which is also an input.")


def _read_with(source: Path) -> list[Path]:
    """The file, the other half of its pair, and the samples that SigMF metadata names."""
    halves = next((pair for pair in _PAIRS if source.suffix.lower() in pair), ())
    found = [source, *(source.with_suffix(case) for half in halves for case in (half, half.upper()))]
    for meta in [file for file in found if file.suffix.lower() == ".sigmf-meta" and file.is_file()]:
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):  # its reader will object
            found.append(meta.with_name(json.loads(meta.read_bytes())["global"]["core:dataset"]))
    return found


@contextmanager
def whole(path: PathLike) -> Iterator[Path]:
    """Yield a scratch file of the same name, which replaces `path` only if the block succeeds."""
    check_output(path)
    target = Path(path)
    with writing(path):
        if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            yield target
            return
        target = target.resolve()
        with TemporaryDirectory(dir=target.parent, prefix=".bandcast-") as folder:
            scratch = Path(folder, Path(path).name)
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BandcastError(f"{path}: cannot write it ({error.strerror or error}).") from error


def csv_text(table: "pd.DataFrame", **options: Any) -> str:
    """The table as CSV. Text that a spreadsheet would run as a formula gets an apostrophe; numbers do not."""

    def inert(cell: Any) -> Any:
        return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    table = table.rename(columns=inert)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind in "OU":
            table.isetitem(place, table.iloc[:, place].astype(object).map(inert))
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)
