"""One job at a time for an output. File locks cannot do this: many clusters have none."""

import json
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hpcdiff.aliases import PathLike
from hpcdiff.errors import HpcdiffError, require
from hpcdiff.io.storage.atomic import create_partial
from hpcdiff.parallel.world import World
from hpcdiff.progress import note

_BEAT_SECONDS = 1.0
_SILENT_SECONDS = 30.0


class Claim:
    """A file beside the output that names its owner, who touches it every second."""

    def __init__(self, output: PathLike) -> None:
        self._output, target = output, Path(output).resolve()
        self._path = target.with_name(f".claim-{target.name}")
        self._text = ""
        self._released = threading.Event()

    def take(self) -> None:
        """Refuse if the owner lives. A killed job's claim is taken over."""
        create_partial(self._output).unlink()  # For its messages about the folder.
        if (seen := self._look()) is not None:
            owner = _owner(seen[0])
            if self._lives(owner, seen):
                raise self._busy(owner)
            if self._look() == seen:
                self._path.unlink(missing_ok=True)
        pid = os.getpid()
        own = {"host": socket.gethostname(), "pid": pid, "started": _started(pid)}
        text = json.dumps({**own, "machine": _machine(), "token": secrets.token_hex(8)})
        try:
            with self._path.open("x") as file:
                file.write(text)
        except FileExistsError:
            raise self._busy({}) from None
        self._text = text
        threading.Thread(target=self._beat, daemon=True).start()

    def require_held(self) -> None:
        """A job that stood still for long may have been taken for dead."""
        require(self._is_held(), f"another job has taken over {self._output}")

    def release(self) -> None:
        self._released.set()
        if self._is_held():
            self._path.unlink(missing_ok=True)

    def _is_held(self) -> bool:
        return bool(self._text) and (self._look() or [""])[0] == self._text

    def _beat(self) -> None:
        while not self._released.wait(_BEAT_SECONDS):
            with suppress(OSError):
                os.utime(self._path)

    def _look(self) -> tuple[str, int] | None:
        """Opening the file makes NFS drop the time that it has cached."""
        with suppress(FileNotFoundError), self._path.open(errors="replace") as file:
            return file.read(), os.fstat(file.fileno()).st_mtime_ns
        return None

    def _lives(self, owner: dict[str, object], seen: tuple[str, int]) -> bool:
        if owner.get("machine") and owner["machine"] == _machine():
            return _started(owner.get("pid")) == owner.get("started")
        # The hosts' clocks may differ, so only a change of the time counts.
        note(
            f"hpcdiff: waiting up to {_SILENT_SECONDS:g} s to see if a job still has {self._output}"
        )
        deadline = time.monotonic() + _SILENT_SECONDS
        while (now := self._look()) == seen and time.monotonic() < deadline:
            time.sleep(_BEAT_SECONDS / 4)
        return now not in (None, seen)

    def _busy(self, owner: dict[str, object]) -> HpcdiffError:
        who = f" (process {owner.get('pid')} on {owner.get('host')})" if owner else ""
        return HpcdiffError(
            f"another job{who} is writing {self._output}; wait for it, or choose another output"
        )


@contextmanager
def claimed(output: PathLike, world: World) -> Iterator[Claim]:
    """The root holds the claim for the block. Collective."""
    claim = Claim(output)
    try:
        world.on_root(claim.take)
        yield claim
    finally:
        claim.release()


def claimed_outputs(folder: Path, prefix: str) -> list[Path]:
    """Those with this start to their names that some job, alive or not, has claimed."""
    return [folder / claim.name.partition("-")[2] for claim in folder.glob(f".claim-{prefix}*")]


def _owner(text: str) -> dict[str, object]:
    """Empty if its job has not yet written it, or died first."""
    with suppress(ValueError, TypeError):
        return dict(json.loads(text))
    return {}


def _machine() -> str | None:
    """The same for processes whose ids mean the same, on Linux."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {Path('/proc/self/ns/pid').readlink()}"
    return None


def _started(pid: object) -> str | None:
    """When a live process started, which tells it from a later one with its id."""
    with suppress(OSError):
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return None if state in "ZX" else fields[18]
    return None
