"""Cascades from files in any format, or from tables and matrices in memory."""

from typing import TYPE_CHECKING, Any

from hpcdiff.io.build import build_cascades
from hpcdiff.io.cascades import CascadeData
from hpcdiff.io.tables import Field, read_table

FIELDS = [Field("cascade", position=0), Field("node", position=1), Field("time", "time", position=2)]


def read_events(source: Any, options: Any) -> CascadeData:
    t = read_table(source, FIELDS, time_unit=options.time_unit)
    return build_cascades(t.id_text["cascade"], t.id_text["node"], t["cascade"], t["node"], t["time"], t.time_unit)
