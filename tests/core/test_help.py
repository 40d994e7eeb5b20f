import re
import shlex

import pytest

from hpcdiff.cli.main import COMMANDS, build_parser


def help_of(words, capsys):
    with pytest.raises(SystemExit) as stop:
        build_parser(words[0]).parse_args([*words, "--help"])
    assert stop.value.code == 0
    return capsys.readouterr().out


def helps_under(words, capsys):
    text = help_of(words, capsys)
    yield words, text
    listing = re.search(r"^  COMMAND\n((?:    .*\n)+)", text, re.M)
    for name in re.findall(r"^    (\S+)", listing[1], re.M) if listing else ():
        yield from helps_under([*words, name], capsys)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_examples_that_parse(name, capsys):
    for words, text in helps_under([name], capsys):
        examples = text.partition("example:\n")[2].replace("\\\n", "").splitlines()
        assert examples, words
        for example in map(shlex.split, examples):
            arguments = example[example.index("hpcdiff") + 1 :]
            assert arguments[: len(words)] == words
            assert build_parser(name).parse_args(arguments).handler
