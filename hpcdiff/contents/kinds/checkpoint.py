"""An unfinished run shows its progress, but gives out no vectors."""

from hpcdiff.contents.kinds.model import history_table, info

__all__ = ["TABLES", "info"]

TABLES = {"history": history_table}
