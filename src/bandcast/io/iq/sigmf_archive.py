"""SigMF archives. A plain tar is read in place; a compressed one is unpacked into a scratch file.

The `sigmf` library would unpack it into memory. No name from an archive is ever used as a path.
"""

import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from typing import Any, NamedTuple
from weakref import finalize

from bandcast import progress
from bandcast.errors import BandcastError
from bandcast.io import limits
from bandcast.io.iq import sigmf_meta
from bandcast.io.iq.stored import Stored


class _Member(NamedTuple):
    size: int
    open: Callable[[], Any]
    byte: int | None  # where it lies in the archive, if it can be read in place


class _Scratch:
    def __init__(self) -> None:
        self.folder = Path(mkdtemp(prefix="bandcast-"))
        finalize(self, shutil.rmtree, self.folder, ignore_errors=True)


def read(path: Path, wanted: str | None) -> Stored:
    """The recording that is `wanted`, by name, or the only one."""
    with _members(path) as members:
        meta = _choose(path, [name for name in members if name.suffix == sigmf_meta.META], wanted)
        name = str(path / wanted if wanted else path)
        limits.check(name, "bytes of metadata", members[meta].size, limits.METADATA_BYTES)
        metadata = sigmf_meta.parse(name, members[meta].open().read())
        own = sigmf_meta.dataset(name, metadata)
        data = (own and members.get(meta.with_name(own))) or members.get(meta.with_suffix(sigmf_meta.DATA))
        if not data:
            raise BandcastError(f"{path}: the archive has {meta.name} but not its samples.")
        if data.byte is not None:
            return sigmf_meta.locate(name, metadata, path, data.byte, data.size)
        scratch = _Scratch()
        if data.size > shutil.disk_usage(scratch.folder).free:
            raise BandcastError(
                f"{path}: there is no room to unpack it in {scratch.folder.parent}; set TMPDIR."
            )
        with progress.task("Unpacking"), (unpacked := scratch.folder / "samples").open("wb") as file:
            shutil.copyfileobj(data.open(), file, 2**20)
        return sigmf_meta.locate(name, metadata, unpacked, 0, data.size, scratch)


def _choose(path: Path, metas: list[PurePosixPath], wanted: str | None) -> PurePosixPath:
    metas = [meta for meta in metas if not meta.name.startswith("._")]  # macOS adds these
    if not metas:
        raise BandcastError(f"{path}: the archive holds no SigMF recording.")
    unique = len({meta.stem for meta in metas}) == len(metas)
    known = {meta.stem if unique else str(meta.with_suffix("")): meta for meta in metas}
    if wanted is None and len(metas) == 1:
        return metas[0]
    if wanted not in known:
        listed = ", ".join(map(repr, list(known)[:8]))
        raise BandcastError(f"{path}: the archive holds {listed}; name one, as in {path}/NAME.")
    return known[wanted]


@contextmanager
def _members(path: Path) -> Iterator[dict[PurePosixPath, _Member]]:
    members: dict[PurePosixPath, _Member] = {}
    packed_bytes, unpacked_bytes = path.stat().st_size, 0

    def add(name: str, member: _Member) -> None:
        nonlocal unpacked_bytes
        members[PurePosixPath(name)] = member
        unpacked_bytes += member.size
        limits.check(str(path), "files", len(members), limits.TUNINGS)
        limits.check_expansion(str(path), unpacked_bytes, packed_bytes, limits.SAMPLES_EXPANSION_FROM_BYTES)

    with path.open("rb") as file:
        head = file.read(512)
    try:
        if head.startswith(b"PK"):
            with zipfile.ZipFile(path) as zipped:
                for info in zipped.infolist():
                    if info.flag_bits & 1:
                        raise BandcastError(f"{path}: the archive is encrypted; unpack it first.")
                    add(info.filename, _Member(info.file_size, partial(zipped.open, info), None))
                yield members
            return
        with tarfile.open(path) as tar:
            for entry in filter(tarfile.TarInfo.isfile, tar):
                in_place = head[257:262] == b"ustar" and not entry.issparse()
                byte = entry.offset_data if in_place else None
                add(entry.name, _Member(entry.size, partial(tar.extractfile, entry), byte))
            yield members
    except tarfile.TarError as error:
        raise BandcastError(f"{path}: the archive is damaged or cut short.") from error
