"""Users' text in a batch script, kept as text by the shell and by each scheduler."""

import os
import re
import shlex
from collections.abc import Iterable

from hpcdiff.errors import require

_PLAIN = re.compile(r"\w[\w.,:+@%/=-]*|[./][\w.,:+@%/=-]*", re.ASCII)


def shell_words(words: Iterable[str]) -> str:
    """Always one line: schedulers look for directives on every line, inside quotes too."""
    return " ".join(shlex.quote(word) if word.isprintable() else _escaped(word) for word in words)


def _escaped(word: str) -> str:
    require("\0" not in word, f"the argument {word!r} holds a NUL, which no program can receive")
    characters = map(chr, os.fsencode(word))
    kept = (c if c.isascii() and c.isalnum() else f"\\x{ord(c):02x}" for c in characters)
    return f"$'{''.join(kept)}'"


def one_line(text: str, what: str) -> str:
    require(text.isprintable(), f"the {what} {text!r} must be one line of printable text")
    return text


def sbatch_value(text: str, what: str) -> str:
    """sbatch splits its directives itself: a backslash escapes, and nothing is expanded."""
    if _PLAIN.fullmatch(one_line(text, what)):
        return text
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def plain_value(text: str, what: str) -> str:
    """For the other schedulers, which expand directives or split them by rules of their own."""
    require(
        _PLAIN.fullmatch(text),
        f"this scheduler cannot quote the {what} {text!r}; "
        "start with a letter, and use only letters, digits and . , : + @ % / = - _",
    )
    return text
