"""Users' files as blocks of whole lines, compressed or not."""

import codecs
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from hpcdiff.errors import HpcdiffError, require

BLOCK_BYTES = 1 << 20
SAMPLE_BYTES = 1 << 16

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}


def as_paths(source: object) -> list[Path] | None:
    """The files that `source` names, a folder standing for those in it; None if it is data."""
    named: Any = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(name, str | os.PathLike) for name in named):
        return None
    paths = []
    for path in map(Path, named):
        require(path.exists(), f"{path}: no such file")
        if path.is_dir():
            inside = [p for p in sorted(path.iterdir()) if p.is_file() and p.name[0] not in "._"]
            require(inside, f"the folder {path} has no files")
            paths += inside
        else:
            require(path.is_file(), f"{path} is not a regular file; save its content first")
            paths.append(path)
    require(paths, "no files were given")
    path, times = Counter(path.resolve() for path in paths).most_common(1)[0]
    require(times == 1, f"{path} is given {times} times")
    return paths


def starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


@contextmanager
def _open_bytes(path: Path) -> Iterator[Any]:
    import pyarrow as pa

    with ExitStack() as stack:
        try:
            if starts_with(path, b"PK\x03\x04"):
                archive = stack.enter_context(zipfile.ZipFile(path))
                names = [n for n in archive.namelist() if n[-1] != "/" and "__MACOSX" not in n]
                require("xl/workbook.xml" not in names, f"{path} is a workbook; save it as CSV")
                require(len(names) == 1, f"{path} holds {len(names)} files, not one; unzip it")
                yield stack.enter_context(archive.open(names[0]))
            else:
                codec = next((c for m, c in _COMPRESSIONS.items() if starts_with(path, m)), None)
                yield stack.enter_context(pa.input_stream(str(path), compression=codec))
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
            raise HpcdiffError(f"cannot read {path}: {error}") from error


def read_blocks(path: Path, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    """Blocks that each end with a line end, without any byte-order mark."""
    with _open_bytes(path) as stream:
        parts = [stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)]
        while chunk := stream.read(size):
            require(b"\0" not in chunk, f"{path} is not UTF-8 text; save it as UTF-8")
            # A final CR may be half of a CRLF.
            cut = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if cut:
                yield b"".join([*parts, memoryview(chunk)[:cut]])
                parts = []
            parts.append(chunk[cut:])
        if rest := b"".join(parts):
            yield rest if rest.endswith(b"\n") else rest + b"\n"


def sample_lines(path: Path) -> list[str]:
    """The first lines, with their ends."""
    sample = b""
    for block in read_blocks(path, SAMPLE_BYTES):
        sample += block
        if len(sample) > SAMPLE_BYTES // 2:
            break
    return [line.decode(errors="replace") for line in sample.splitlines(keepends=True)]
