"""Lines of the line formats that a spreadsheet has cut into cells and saved again."""

import csv
import re
from dataclasses import dataclass

_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Resaving:
    separator: str  # between the saved cells
    original: str  # what the format has there

    def undone(self, line: bytes) -> bytes:
        # Latin-1 carries any bytes through the csv module unchanged.
        text = line.decode("latin-1")
        try:
            cells = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True))
        except csv.Error:  # The format's own reader names what is wrong with the line.
            return line
        while cells and not cells[-1].strip(" \t"):
            cells.pop()
        if self.original == "," != self.separator:
            cells = [c.replace(",", ".") if _DECIMAL_COMMA.fullmatch(c) else c for c in cells]
        return self.original.join(cells).encode("latin-1")
