"""How to read a user's graph."""

from dataclasses import dataclass

from hpcdiff.aliases import ColumnName
from hpcdiff.io.read_options import FileOptions, column_setting
from hpcdiff.parameters import setting

FORMATS = "edges", "matrix", "netinf", "mtx", "gml", "graphml", "gexf", "pajek"


@dataclass(kw_only=True, eq=False)
class GraphOptions(FileOptions):
    graph_format: str | None = setting(
        str, None, "(default: by the file's content)", choices=FORMATS
    )
    source_column: ColumnName | None = column_setting("source")
    target_column: ColumnName | None = column_setting("target")
    weight_column: ColumnName | None = column_setting("weight")
    delay_column: ColumnName | None = column_setting("delay")
