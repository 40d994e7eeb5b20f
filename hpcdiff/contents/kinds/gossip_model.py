"""What `info` and `export` show of the file that `gossip fit` writes."""

from typing import Any

from hpcdiff.io.atomic import PathLike


def _load(path: PathLike) -> Any:
    from hpcdiff.gossip.fitting import load_gossip_fit

    return load_gossip_fit(path)


def info(path: PathLike) -> dict[str, Any]:
    return _load(path).report


TABLES = {"sizes": lambda path: _load(path).sizes}
