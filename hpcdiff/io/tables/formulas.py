"""Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""

import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff.io.ids import has_any_byte

_FORMULA = r"(\s*[=+\-@]|[\t\r])"
_NUMBER = r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"  # Spreadsheets leave these alone.


def _formulas(texts: pa.Array, guards: str) -> pa.Array:
    return pc.and_not(
        pc.match_substring_regex(texts, f"^{guards}{_FORMULA}"),
        pc.match_substring_regex(texts, f"^'*{_NUMBER}"),
    )


def guarded(texts: pa.Array) -> pa.Array:
    """Text that starts with apostrophes and then a formula gets one more, so this reverses."""
    if not has_any_byte(texts, b"=+-@\t\r") or not (risky := _formulas(texts, "'*")).true_count:
        return texts
    return pc.if_else(risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def unguarded(texts: pa.Array) -> pa.Array:
    """Undo `guarded`. A bare formula shows that the texts were never guarded, so they stay."""
    if not has_any_byte(texts, b"'") or _formulas(texts, "").true_count:
        return texts
    return pc.if_else(_formulas(texts, "'+"), pc.binary_replace_slice(texts, 0, 1, ""), texts)
