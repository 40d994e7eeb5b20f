"""What a batch job asks for, and the command that it runs."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hpcdiff.durations import Duration, in_time_unit, parse_duration
from hpcdiff.errors import require
from hpcdiff.hpc.quoting import one_line
from hpcdiff.parameters import Checked, setting

_RESUMABLE = ("train", "sweep")
_LONGEST_DEFAULT_MARGIN = 300


def seconds_of(duration: Duration) -> int:
    """A duration with a unit, or [DAYS-]HH:MM:SS. Schedulers disagree about bare numbers."""
    if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)", str(duration)):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    require(parse_duration(duration)[1], f"{duration} needs a unit, like 30m or 2h")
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
    def arguments(self) -> tuple[str, ...]:
        """Those that hpcdiff gets."""
        return self.words[len(self.program) :] if self.program else ()

    @property
    def verb(self) -> str | None:
        return next(iter(self.arguments), None)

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


def _limit(duration: Duration) -> Duration:
    seconds_of(duration)
    return duration


def _lines(lines: str | Sequence[str]) -> list[str]:
    return [one_line(str(line), "text") for line in ([lines] if isinstance(lines, str) else lines)]


@dataclass(kw_only=True, eq=False)
class Job(Checked):
    """The options of `job_script`."""

    command: Command
    name: str | None = setting(str, None, "the job's name")
    nodes: int = setting(int, 1, "hosts", low=1)
    ranks_per_node: int | None = setting(
        int, None, "(default: 1, or 1 a core on Blue Gene/Q)", low=1
    )
    threads: int | None = setting(int, None, "per rank (default: the command's, or 1)", low=1)
    time: Duration = setting(_limit, "1h", "the limit, as a duration or [D-]HH:MM:SS")
    margin: Duration | None = setting(_limit, None, "stop this long before it (default: up to 5m)")
    account: str | None = setting(str, None, "the project to charge")
    queue: str | None = setting(str, None, "the partition, queue or class")
    log: str | None = setting(str, None, "the file for the job's output")
    mpi: str | None = setting(str, None, "srun's plugin (default: the site's, or the library's)")
    launcher: str | None = setting(str, None, "shell that starts the ranks, such as jsrun -n 8")
    blue_gene: bool = setting(bool, False, "follow Blue Gene/Q's conventions")
    resumable: bool = setting(bool, False, "requeue a program that saves on SIGUSR1 and exits 75")
    setup: Sequence[str] = setting(_lines, (), "lines of shell, copied as they are")
    directives: Sequence[str] = setting(_lines, (), "further directives, copied as they are")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.command.words and self.command.words[0], "the job needs a command")
        first = self.command.words[0]
        require(not first.startswith("-"), f"the command must start with a program, not {first}")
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
    def ranks(self) -> int:
        """At least: Blue Gene/Q fills its nodes by default."""
        return self.nodes * (self.ranks_per_node or 1)

    @property
    def minutes(self) -> int:
        return math.ceil(seconds_of(self.time) / 60)

    @property
    def margin_seconds(self) -> int:
        if self.margin is None:
            return min(_LONGEST_DEFAULT_MARGIN, self.minutes * 60 // 4)
        margin = seconds_of(self.margin)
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
