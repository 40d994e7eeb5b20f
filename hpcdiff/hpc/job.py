"""What a batch job asks for, and the command that it runs."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hpcdiff.durations import Duration, in_time_unit, parse_duration
from hpcdiff.errors import require

_RESUMABLE = ("train", "sweep")
_LONGEST_DEFAULT_MARGIN = 300


def seconds_of(duration: Duration, what: str) -> int:
    """A duration with a unit, or [DAYS-]HH:MM:SS. Schedulers disagree about bare numbers."""
    if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)", str(duration)):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    require(parse_duration(duration)[1], f"the {what} {duration} needs a unit, like 30m or 2h")
    return math.ceil(round(in_time_unit(duration, "s"), 6))


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]

    @property
    def program(self) -> tuple[str, ...]:
        """The words that call hpcdiff; none if the command is something else."""
        if Path(self.words[0]).name == "hpcdiff":
            return self.words[:1]
        return self.words[:3] if self.words[1:3] == ("-m", "hpcdiff") else ()

    @property
    def verb(self) -> str | None:
        after = self.words[len(self.program) :]
        return after[0] if self.program and after else None

    @property
    def _options_end(self) -> int:
        return self.words.index("--") if "--" in self.words else len(self.words)

    def value(self, option: str) -> str | None:
        """What follows the option's last use, or None if it is not given."""
        words = self.words[: self._options_end]
        for word, following in reversed(list(zip(words, [*words[1:], ""], strict=True))):
            name, equals, attached = word.partition("=")
            if name == option:
                return attached if equals else following
        return None

    def with_default(self, option: str, *values: str) -> Command:
        if self.value(option) is not None:
            return self
        end = self._options_end
        return Command((*self.words[:end], option, *values, *self.words[end:]))


@dataclass(frozen=True)
class Job:
    """The options of `job_script`."""

    command: Command
    name: str | None = None
    nodes: int = 1
    ranks_per_node: int | None = None  # by default 1, or one a core on Blue Gene/Q
    threads: int | None = None  # per rank; by default the command's --threads, or 1
    time: Duration = "1h"
    margin: Duration | None = None  # how long before the limit the command is stopped
    account: str | None = None
    queue: str | None = None
    log: str | None = None
    mpi: str | None = None  # srun's plugin; by default the one that fits the library
    blue_gene: bool = False
    resumable: bool = False  # a foreign command that saves on SIGUSR1 and exits with status 75
    setup: Sequence[str] = ()  # lines of shell, copied as they are
    directives: Sequence[str] = ()  # further directives, copied as they are

    def __post_init__(self) -> None:
        require(self.command.words and self.command.words[0], "the job needs a command")
        first = self.command.words[0]
        require(not first.startswith("-"), f"the command must start with a program, not {first}")
        for name in "nodes", "ranks_per_node", "threads":
            count = getattr(self, name)
            valid = count is None or (str(count).isdecimal() and count >= 1)
            require(valid, f"{name} must be a whole number from 1 up, not {count!r}")
        require(self.minutes >= 1, f"the time limit must be positive, not {self.time}")
        if (own := self._command_threads) is not None:
            require(own.isdecimal() and int(own), f"--threads must be from 1 up, not {own!r}")
            require(
                int(own) == self.threads_per_rank,
                f"the job has {self.threads} threads per rank, but its command asks for {own}",
            )

    @property
    def _command_threads(self) -> str | None:
        return self.command.value("--threads") if self.command.verb else None

    @property
    def title(self) -> str:
        return self.name or "-".join(filter(None, ["hpcdiff", self.command.verb]))

    @property
    def threads_per_rank(self) -> int:
        return self.threads or int(self._command_threads or 1)

    @property
    def minutes(self) -> int:
        return math.ceil(seconds_of(self.time, "time limit") / 60)

    @property
    def margin_seconds(self) -> int:
        if self.margin is None:
            return min(_LONGEST_DEFAULT_MARGIN, self.minutes * 60 // 4)
        margin = seconds_of(self.margin, "margin")
        require(0 < margin < self.minutes * 60, "the margin must be above 0 and below the limit")
        return margin

    @property
    def resumes(self) -> bool:
        return self.resumable or self.command.verb in _RESUMABLE

    def words(self, signalled: bool) -> tuple[str, ...]:
        """The command, completed so that it uses its threads, stops in time and resumes."""
        command = self.command
        if command.verb in ("train", "bench") and self.threads_per_rank > 1:
            command = command.with_default("--threads", str(self.threads_per_rank))
        if command.verb in _RESUMABLE:
            command = command.with_default("--resume")
        if command.verb == "train" and not signalled:
            allowed = self.minutes * 60 - self.margin_seconds
            command = command.with_default("--max-time", f"{allowed}s")
        return command.words
