"""Outputs appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hpcdiff.aliases import PathLike
from hpcdiff.errors import HpcdiffError, require


def create_partial(path: PathLike) -> Path:
    target = Path(path).resolve()
    require(target.is_file() or not target.exists(), f"cannot write {path}: not a regular file")
    # The ending stays, since libraries choose the format by it.
    partial = target.with_name(f".partial-{secrets.token_hex(4)}-{target.name}")
    try:
        partial.touch(target.stat().st_mode | 0o600 if target.exists() else 0o666, exist_ok=False)
    except OSError as error:
        raise HpcdiffError(f"cannot write {path}: {error.strerror}") from error
    return partial


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield an empty file beside `path`, which takes its place if the block succeeds."""
    partial = create_partial(path)
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(Path(path).resolve())
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise HpcdiffError(f"cannot write {path}: {reason}") from error
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(path: PathLike) -> None:
    """Delete what killed writers of `path` left behind. Only its sole writer may call this."""
    target = Path(path).resolve()
    for partial in target.parent.glob(".partial-*"):
        if partial.name.split("-", 2)[-1] == target.name:
            partial.unlink(missing_ok=True)
