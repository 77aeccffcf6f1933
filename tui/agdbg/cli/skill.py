"""`agdbg skill`."""

from pathlib import Path

import click

from agdbg.cli.output import print_plain
from agdbg.console.primer import primer


@click.command()
def skill() -> None:
    """Print a SKILL.md that teaches a coding agent to use agdbg from a shell.

    \b
    Examples:
      agdbg skill    save it as .claude/skills/agdbg/SKILL.md
    """
    print_plain(Path(__file__).with_name("skill.md").read_text(encoding="utf-8") + "\n" + primer())
