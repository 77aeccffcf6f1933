"""The command palette: the console's commands that apply now."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from agdbg.console.registry import COMMANDS, Command

if TYPE_CHECKING:
    from agdbg.ui.app import DebuggerApp


class ConsoleCommands(Provider):
    def _offered(self) -> Iterator[tuple[Command, functools.partial[None]]]:
        app = cast("DebuggerApp", self.app)
        for command in COMMANDS.values():
            if command.applies(app.debugger):
                if " " in command.usage and command.usage.split()[1][0] != "[":
                    yield command, functools.partial(app.action_type, f"{command.name} ")
                else:
                    yield command, functools.partial(app.action_command, command.name)

    async def discover(self) -> Hits:
        for command, run in self._offered():
            yield DiscoveryHit(Content(command.usage), run, help=command.summary.replace("[", "\\["))

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for command, run in self._offered():
            if score := matcher.match(command.name):
                yield Hit(score, Content(command.usage), run, help=command.summary.replace("[", "\\["))
