"""Keywords and mentions in posts, in any letter case and script."""

import hashlib
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcdiff._ext.ids import Encoder
from hpcdiff._ext.words import LONGEST_PHRASE, Kind, Scanner, mark_points
from hpcdiff.errors import require
from hpcdiff.io.ids import from_buffers, text_buffers, to_numbers

_CODE_POINTS = 0x110000
_HASH_FACTOR = 0x100000001B3
_UNSPACED = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA"),
    *("THAI", "LAO", "KHMER", "MYANMAR"),
)
# Turkish has its own pairs of I, which no folding can keep apart without knowing the language.
_DOTS = {0x307: None, ord("ı"): "i"}
_LIST_SEPARATORS = r"""[\s,;|\[\]{}'"@]+"""


def folded(text: str) -> str:
    """One spelling for every letter case and Unicode form."""
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold()).translate(
        _DOTS
    )


def _kind(character: str) -> int:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if category[0] == "M" or (category == "Cf" and name != "ZERO WIDTH SPACE"):
        return Kind.MARK
    if category[0] in "LN" or character == "_":
        return Kind.ALONE if name.startswith(_UNSPACED) else Kind.LETTER
    return Kind.ALONE if category == "So" else Kind.GAP


def _hash_step(character: str) -> tuple[int, int]:
    """What the character's folded spelling does to a word's hash, as (factor, term)."""
    name = unicodedata.name(character, "")
    factor, term = 1, 0
    if unicodedata.category(character) != "Cf" and not name.startswith("VARIATION"):
        for part in folded(character):
            digest = hashlib.blake2b(part.encode(), digest_size=8).digest()
            factor, term = factor * _HASH_FACTOR, term * _HASH_FACTOR + int.from_bytes(digest)
    return factor % 2**64, term % 2**64


def _scanner(texts: pa.Array, phrases: Sequence[str] = ()) -> Scanner:
    present = np.zeros(_CODE_POINTS, np.uint8)
    present[:128] = 1
    present[list(set(map(ord, "".join(phrases))))] = 1
    mark_points(*text_buffers(texts), present)
    kind, step = np.zeros(_CODE_POINTS, np.uint8), np.zeros((_CODE_POINTS, 2), np.uint64)
    for point in np.flatnonzero(present).tolist():
        kind[point], step[point] = _kind(chr(point)), _hash_step(chr(point))
    return Scanner(kind, step)


def find_keywords(texts: pa.Array, phrases: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each phrase's keyword number, and the (row, keyword) of every occurrence.

    Phrases with the same words share a number. One with no word gets -1.
    """
    scanner = _scanner(texts, phrases)
    prefixes = [scanner.prefixes(phrase.encode()) for phrase in phrases]
    longest = max(map(len, prefixes), default=0)
    require(longest <= LONGEST_PHRASE, f"a keyword may have {LONGEST_PHRASE} words, not {longest}")
    numbers: dict[int, int] = {}
    keyword = [numbers.setdefault(keys[-1], len(numbers)) if keys else -1 for keys in prefixes]
    known = {key for keys in prefixes for key in keys}
    size = max(4096, 4 << len(known).bit_length())
    table, ends = [0] * size, np.full(size, -1, np.int32)
    for key in known:
        slot = (key >> 1) % size
        while table[slot]:
            slot = (slot + 1) % size
        table[slot], ends[slot] = key, numbers.get(key, -1)
    hits = scanner.find_phrases(*text_buffers(texts), np.array(table, np.uint64), ends)
    return np.array(keyword, np.int32), hits


def mentions_in_text(texts: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The row and name of each @name."""
    rows, offsets, data = _scanner(texts).find_mentions(*text_buffers(texts))
    return rows, from_buffers(offsets, data)


def mentions_in_lists(cells: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The row and name of each id in cells such as `a b`, `@a;@b` or `['a', 'b']`."""
    lists = pc.ascii_split_whitespace(pc.replace_substring_regex(cells, _LIST_SEPARATORS, " "))
    names, rows = lists.flatten(), to_numbers(pc.list_parent_indices(lists), np.int64)
    filled = np.diff(text_buffers(names)[0]) > 0
    return rows[filled].astype(np.int32), names.filter(pc.binary_length(names).cast(pa.bool_()))


def name_users(names: pa.Array, users: pa.Array) -> tuple[np.ndarray, int]:
    """Each name's user, and the number of codes. Outsiders get codes after the users'.

    An exact match wins; failing that, letter case and a leading @ are ignored.
    """
    exact = Encoder()
    exact.encode(*text_buffers(users))
    codes = exact.encode(*text_buffers(names))
    if exact.count == len(users):
        return codes, len(users)
    loose = Encoder()
    lowered = loose.encode(
        *text_buffers(pc.utf8_lower(pc.utf8_ltrim(from_buffers(*exact.texts()), "@")))
    )
    meaning = len(users) + np.arange(loose.count, dtype=np.int32)
    alone = np.flatnonzero(np.bincount(lowered[: len(users)])[lowered[: len(users)]] == 1)
    meaning[lowered[alone]] = alone
    return np.where(codes < len(users), codes, meaning[lowered[codes]]), len(users) + loose.count
