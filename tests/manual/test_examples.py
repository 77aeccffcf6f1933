"""Every block of the manual runs, loads or parses."""

import re
import shlex
import sys

import click
import pytest

from agdbg.cli.main import cli
from agdbg.console.registry import COMMANDS, lookup_command, split_word
from agdbg.model.payloads import ENTRY_NAMES
from agdbg.ui.settings import Settings
from agent_hook.control.breakpoints import parse_breakpoint
from agent_hook.control.expressions import Expression
from agent_hook.errors import Refused
from agent_hook.protocol.paths import parse_path, split_path
from tests.manual.pages import PAGES, assert_shows, blocks, page, spans, transcript

PYTHON = {f"{name}:{number}": code for name in PAGES for number, code in enumerate(blocks(page(name), "python"), 1)}
# As in `break SPEC` or `set args.…`: the form of a line, not a line. Events are in capitals too.
PLACEHOLDER = re.compile(r"…|\.\.\.|\[[A-Za-z-]|\w\|\w|\b(?!APPROVE|REJECT)[A-Z]{3,}\b|\b[AB]\b")
ARGUMENT_PARSERS = {
    "break": parse_breakpoint,
    "watch": lambda text: parse_breakpoint(f"watch {text}"),
    "set": split_path,
    **dict.fromkeys(("edit", "blame"), parse_path),
    **dict.fromkeys(("print", "copy", "filter"), lambda text: Expression(text, ENTRY_NAMES)),
}
SHOP = """
    import agent_hook

    @agent_hook.tool
    def refund(order):
        print("really refunded")

    def handle_request(order):
        with agent_hook.run("request"):
            refund(order)
"""


@pytest.mark.parametrize("place", [place for place, code in PYTHON.items() if "testing.replay(" not in code])
def test_a_python_example_runs(lab, place):
    code = PYTHON[place]
    if "def test_" in code:
        lab.write(code, "test_example.py")
        assert "1 passed" in lab.spawn([sys.executable, "-m", "pytest", "-q", "test_example.py"]).finish()
    elif "wait_for_event" in code:
        program = lab.start(code)
        lab.attach(program).do("wait", "send APPROVE")
        assert re.search("'refunded': 900.0|APPROVE None", program.finish())
    else:
        lab.record(code)


@pytest.mark.parametrize("place", [place for place, code in PYTHON.items() if "testing.replay(" in code])
def test_the_replay_example_runs_no_tool(lab, place):
    program, client = lab.record([SHOP, "handle_request('8812')"])
    assert program.stdout == "really refunded\n"
    lab.write(client.source.file.read_text(), "tests/refund.jsonl")
    assert lab.start([SHOP, PYTHON[place]]).finish() == ""


def test_the_machine_example_reaches_what_its_page_prints(lab):
    text = page("docs/machines.md")
    _, client = lab.record(blocks(text, "python")[0])
    ((_, line, said),) = transcript(*(blocks(text, "") + blocks(text, "console")))
    assert_shows(client.do(line), said)
    assert client.do(line).count("\n") + 1 == len(said)


def test_the_settings_example_loads(lab):
    lab.write(*blocks(page("docs/screen.md"), "toml"), "home/settings.toml")
    assert Settings().bell is False


def parse_console_line(line):
    word, rest = split_word(line)
    command = lookup_command(word)
    arguments = command.usage.split()[1:]
    if (rest and not arguments) or (not rest and arguments and arguments[0][0] != "["):
        raise Refused(f"usage: {command.usage}")
    if rest and command.name in ARGUMENT_PARSERS:
        ARGUMENT_PARSERS[command.name](rest)


def parse_shell_line(line):
    """Each `agdbg` command in it, with the breakpoints and console lines that it passes."""
    lexer = shlex.shlex(re.sub(r"(^|\s)#.*|\d>", "", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    commands = [[]]
    for word in lexer:
        commands.append([]) if word and not word.strip(lexer.punctuation_chars) else commands[-1].append(word)
    for words in commands:
        while words and re.match(r"\w+=", words[0]):
            del words[0]
        if len(words) > 1 and words[0].rpartition("/")[2] == "agdbg" and not {"--help", "--version"} & set(words):
            name, command, rest = cli.resolve_command(click.Context(cli), words[1:])
            given = command.make_context(name, rest).params
            for spec in given.get("specs", ()):
                parse_breakpoint(spec)
            for each in given.get("commands", ()):
                parse_console_line(each)


def typed_lines(text):
    """All that a page tells its reader to type, each with its parser."""
    for block in blocks(text, "sh"):
        yield from ((parse_shell_line, line) for line in block.replace("\\\n", " ").splitlines() if "agdbg" in line)
    for block in blocks(text, "console") + blocks(text, ""):
        yield from ((parse_shell_line if at == "$" else parse_console_line, line) for at, line, _ in transcript(block))
    for span in (each for each in spans(text) if not PLACEHOLDER.search(each)):
        word, rest = split_word(span.removeprefix(":"))
        if word == "--break" and rest:
            yield parse_shell_line, f"agdbg run {span} app.py"
        elif word == "agdbg" and rest:
            yield parse_mention, span
        elif word in COMMANDS and rest and not rest.startswith("--"):
            yield parse_console_line, f"{word} {rest}"


def parse_mention(span):
    """Prose may name a command, or one of its options, and leave the rest out."""
    try:
        parse_shell_line(span)
    except (click.MissingParameter, click.BadOptionUsage):
        return


@pytest.mark.parametrize("name", PAGES)
def test_every_command_on_a_page_parses(name):
    problems = []
    for parse, line in typed_lines(page(name)):
        try:
            parse(line)
        except (Refused, click.UsageError) as problem:
            problems.append(f"{line}: {problem}")
    assert problems == []


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nX=1 .venv/bin/agdbg run --brake 'tool x' app.py &\n```",
        "```sh\ncd app && agdbg exec -c 'sett args.x 1' | head\n```",
        "```console\n> print arg.amount\n```",
        "Use `--break 'finding lop'`.",
        "Type `break tol refund`.",
        "Run `agdbg chek last`.",
    ],
)
def test_a_wrong_command_would_be_noticed(text):
    ((parse, line),) = typed_lines(text)
    with pytest.raises((Refused, click.UsageError)):
        parse(line)
