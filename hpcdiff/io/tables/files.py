"""Users' files as blocks of whole lines in UTF-8, however they were packed."""

import atexit
import bz2
import codecs
import csv
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from compression import zstd
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.read_options import FileOptions

BLOCK_BYTES = 1 << 20
SAMPLE_BYTES = 1 << 16
NOT_UTF8 = "is not UTF-8 text; save it so, or name its --encoding, such as cp1252 or utf-16"

_OPENERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\\(\xb5/\xfd": zstd.open,
}
_OLD_WORKBOOK, _ZIP = b"\xd0\xcf\x11\xe0", b"PK\x03\x04"
_PACKED = _OLD_WORKBOOK, _ZIP, *_OPENERS
_DAMAGE = zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError, EOFError, RuntimeError


class Span(NamedTuple):
    """The bytes of a file that one rank reads. Past the start, lines are numbered wrongly."""

    start: int = 0
    stop: int | None = None


WHOLE = Span()


def _as_list(source: object) -> Any:
    return source if isinstance(source, list | tuple) else [source]


def names_files(source: object) -> bool:
    return all(isinstance(name, str | os.PathLike) for name in _as_list(source))


def as_paths(source: object) -> list[Path] | None:
    """The files that `source` names, a folder standing for those in it; None if it is data."""
    if not names_files(source):
        return None
    paths = []
    for path in map(Path, _as_list(source)):
        require(path.exists() or str(path) == "-", f"{path}: no such file")
        if path.is_dir():
            inside = [p for p in sorted(path.iterdir()) if p.is_file() and p.name[0] not in "._"]
            require(inside, f"the folder {path} has no files")
            paths += inside
        else:
            paths.append(path if path.is_file() else _copy_of_pipe(path))
    require(paths, "no files were given")
    path, times = Counter(path.resolve() for path in paths).most_common(1)[0]
    require(times == 1, f"{path} is given {times} times")
    return paths


@cache
def _copy_of_pipe(pipe: Path) -> Path:
    """A file's start is read more than once."""
    require(str(pipe) == "-" or pipe.is_fifo(), f"{pipe} is neither a file nor a pipe")
    copy = Path(tempfile.mkdtemp(prefix="hpcdiff-"), "piped-input")
    atexit.register(shutil.rmtree, copy.parent, ignore_errors=True)
    opened = nullcontext(sys.stdin.buffer) if str(pipe) == "-" else pipe.open("rb")
    with opened as stream, copy.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return copy


def starts_with(path: Path, pattern: bytes) -> bool:
    with path.open("rb") as file:
        return bool(re.match(pattern, file.read(8)))


def _open(path: Path, sheet: str | None) -> Any:
    if starts_with(path, _OLD_WORKBOOK):
        return _sheet_as_csv(path, sheet)
    if not starts_with(path, _ZIP):
        return next((o for magic, o in _OPENERS.items() if starts_with(path, magic)), open)(
            path, "rb"
        )
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if n[-1:] != "/" and "__MACOSX" not in n]
        if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(names):
            return _sheet_as_csv(path, sheet)
        require(len(names) == 1, f"{path} holds {len(names)} files, not one; unzip it")
        return archive.open(names[0])


def _sheet_as_csv(path: Path, name: str | None) -> io.BytesIO:
    from python_calamine import CalamineError, load_workbook

    try:
        with path.open("rb") as file, load_workbook(file) as book:
            sheets = {
                n: book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names
            }
            filled = [n for n, sheet in sheets.items() if sheet.height]
            asked = f"{path} has the sheets {', '.join(filled)}; name one with --sheet"
            require(name in filled if name else len(filled) == 1, asked)
            rows = sheets[name or filled[0]].to_python(skip_empty_area=False)
    except CalamineError as error:
        raise HpcdiffError(f"cannot read {path}: {error}") from error
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(map(_as_shown, row) for row in rows)
    return io.BytesIO(text.getvalue().encode())


def _as_shown(cell: object) -> object:
    """A workbook keeps 15 digits, so a longer number must not pass for a whole id."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell) if abs(cell) < 1e15 else f"{cell:.14E}"
    return cell


def _ends_lines_with_cr(start: bytes) -> bool:
    return len(re.findall(rb"\r[^\s,;|]", start)) > start.count(b"\n")


def next_line(path: Path, options: FileOptions, offset: int) -> int | None:
    """Where a line starts soon after `offset`. None if the file must be read from its start."""
    if options.encoding or options.skip or any(starts_with(path, magic) for magic in _PACKED):
        return None
    with path.open("rb") as file:
        if _ends_lines_with_cr(file.read(BLOCK_BYTES)):
            return None
        file.seek(offset)
        return file.tell() if file.readline(BLOCK_BYTES).endswith(b"\n") and file.peek() else None


def _chunks(path: Path, options: FileOptions, size: int, span: Span) -> Iterator[bytes]:
    try:
        with _open(path, options.sheet) as stream:
            if span.start:
                stream.seek(span.start)
            chunks: Iterator[bytes] = iter(partial(stream.read, size), b"")
            if stop := span.stop:
                chunks = (stream.read(min(size, stop - at)) for at in range(span.start, stop, size))
            if options.encoding and not isinstance(stream, io.BytesIO):
                chunks = map(str.encode, codecs.iterdecode(chunks, options.encoding))
            yield from chunks
    except UnicodeError as error:
        raise HpcdiffError(f"{path} is not {options.encoding} text: {error}") from error
    except (*_DAMAGE, OSError) as error:
        raise HpcdiffError(f"cannot read {path}: {error}") from error


def read_blocks(
    path: Path, options: FileOptions, size: int = BLOCK_BYTES, span: Span = WHOLE
) -> Iterator[bytes]:
    """Blocks that each end with LF, without any byte-order mark or the lines to skip."""
    parts: list[bytes] = []
    skip, old_mac = (0, False) if span.start else (options.skip or 0, None)
    for chunk in _chunks(path, options, size, span):
        if old_mac is None:
            require(chunk.count(0) <= len(chunk) // 16 + 1, f"{path} {NOT_UTF8}")
            chunk = chunk.removeprefix(codecs.BOM_UTF8)
            old_mac = _ends_lines_with_cr(chunk)
        if old_mac:  # In any other file, a lone CR is a stray blank.
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if skip:
            *skipped, rest = chunk.split(b"\n", skip)
            skip -= len(skipped)
            chunk = b"" if skip else rest
        if cut := chunk.rfind(b"\n") + 1:
            yield b"".join([*parts, memoryview(chunk)[:cut]])
            parts = []
        parts.append(chunk[cut:])
    require(not (skip and span.stop), f"{path} was cut above its table")
    if rest := b"".join(parts):
        yield rest + b"\n"


def sample_lines(path: Path, options: FileOptions) -> list[str]:
    """The first lines, with their ends."""
    sample = b""
    for block in read_blocks(path, options, SAMPLE_BYTES):
        sample += block
        if len(sample.strip()) > SAMPLE_BYTES // 2:
            break
    return list(io.StringIO(sample.decode(errors="replace")))
