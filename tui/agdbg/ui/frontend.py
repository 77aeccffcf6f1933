"""Gives commands the screen's dialogs."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from textual.app import App
from textual.screen import Screen

from agdbg.model.alignment import Pair, Side
from agdbg.text.safe import styled
from agdbg.ui.dialogs import ChoiceDialog, EditorDialog
from agdbg.ui.message_list import MessageList
from agdbg.ui.side_by_side import SideBySide

T = TypeVar("T")


class ScreenFrontend:
    is_screen = True

    def __init__(self, app: App[Any]) -> None:
        self._app = app

    async def ask(self, dialog: Screen[T]) -> T | None:
        answer: asyncio.Future[T | None] = asyncio.Future()
        self._app.push_screen(dialog, answer.set_result)
        return await answer

    async def edit_json(self, title: str, text: str, apply: Callable[[str], Awaitable[object]]) -> bool:
        return bool(await self.ask(EditorDialog(title, text, apply)))

    async def edit_text(self, title: str, text: str, apply: Callable[[str], Awaitable[object]]) -> bool:
        return bool(await self.ask(EditorDialog(title, text, apply, is_json=False)))

    async def choose_message(
        self, title: str, rows: list[tuple[str, str]], start: int, problem: str
    ) -> tuple[str, int] | None:
        return await self.ask(MessageList(title, rows, start, problem))

    async def choose(self, title: str, question: str, options: list[tuple[str, str]]) -> int | None:
        rows = [styled((label, "bold"), (f"  {detail}", "dim")) for label, detail in options]
        return await self.ask(ChoiceDialog(title, rows, question=question))

    async def confirm(self, question: str) -> bool:
        rows = [styled(("n ", "bold yellow"), "No"), styled(("y ", "bold yellow"), "Yes")]
        return await self.ask(ChoiceDialog("Are you sure?", rows, question=question, keys="ny")) == 1

    def show_side_by_side(self, left: Side, right: Side, pairs: list[Pair]) -> None:
        self._app.push_screen(SideBySide(left, right, pairs))

    def copy(self, text: str) -> None:
        self._app.copy_to_clipboard(text.encode(errors="replace").decode())
