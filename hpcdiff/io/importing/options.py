"""What an import takes besides how to read its files."""

import re
from dataclasses import dataclass

from hpcdiff.aliases import PathLike
from hpcdiff.errors import require
from hpcdiff.parameters import Checked, path_like, setting

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) ?([kmgt])(i?b)?")
_FEWEST_BYTES = 1000


def _size(value: object) -> int:
    """500MB is decimal; 500MiB and 500M, as schedulers write it, are binary."""
    if isinstance(value, str):
        match = _SIZE.fullmatch(value.strip().lower())
        require(match, f"{value!r} is not a size such as 500MB or 4GiB")
        number, prefix, ending = match.groups()  # type: ignore[union-attr]
        value = float(number) * (1000 if ending == "b" else 1024) ** ("kmgt".index(prefix) + 1)
    size = int(value)  # type: ignore[call-overload]
    require(size >= _FEWEST_BYTES, f"{size} bytes are too few; give a size such as 500MB")
    return size


@dataclass(kw_only=True, eq=False)
class ImportOptions(Checked):
    append: bool = setting(bool, False, "add the events to the output, which is already imported")
    memory: int | None = setting(
        _size, None, "for each rank, such as 500MB; the rest spills (default: what the job may use)"
    )
    scratch: PathLike | None = setting(
        path_like, None, "the folder to spill to (default: the output's)"
    )
