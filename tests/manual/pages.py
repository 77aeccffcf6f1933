"""Reads the manual: the README, and every page under docs/."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]
_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def page(name):
    return (ROOT / name).read_text().replace("\\|", "|")


def blocks(text, language):
    return [body for said, body in _BLOCK.findall(text) if said == language]


def prose(text):
    return _BLOCK.sub("", text)


def spans(text):
    """What stands in backticks, outside the blocks."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(text))]


def sections(name):
    """Each heading's text, up to the next heading, by its anchor."""
    found, anchor, is_code = {}, None, False
    for line in page(name).splitlines(keepends=True):
        is_code ^= line.lstrip().startswith("```")
        if not is_code and (heading := re.match(r"#+ (.*)", line)):
            anchor = re.sub(r"[^\w -]", "", heading[1].lower()).replace(" ", "-")
        found[anchor] = found.get(anchor, "") + line
    return found


def rows(text):
    """The table rows that begin with one word in backticks: their other cells, by that word."""
    return {word: cells.split(" | ") for word, cells in re.findall(r"^\| `([^`]+)` \| ?(.*?) ?\|$", text, re.MULTILINE)}


def transcript(block):
    """Each `$` or `>` line of a console block, with the lines that it is said to print."""
    return [
        (prompt, line, said.splitlines())
        for prompt, line, said in re.findall(r"^([$>]) (.*)\n((?:(?![$>] ).*\n)*)", block, re.MULTILINE)
    ]


def assert_shows(printed, said):
    """The lines are there in this order, whatever lies between them. `…` stands for any text."""
    lines = (line.strip() for line in printed.splitlines())
    for expected in said:
        pattern = ".*".join(map(re.escape, expected.strip().split("…")))
        assert any(re.fullmatch(pattern, line) for line in lines), f"no {expected!r} in:\n{printed}"
