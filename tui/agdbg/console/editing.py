"""What `edit` does: it opens a value as JSON, a long text as text, and a model's request as its list of messages."""

import json
from collections.abc import Awaitable, Callable
from itertools import takewhile

from agdbg.console.debugger import Debugger
from agdbg.console.registry import Reply
from agdbg.model.request_texts import ROLES, RequestTexts, Row
from agdbg.text.safe import styled
from agdbg.text.values import preview
from agent_hook.errors import Refused
from agent_hook.protocol.changes import changes
from agent_hook.protocol.commands import Entered
from agent_hook.protocol.conversation import read_message
from agent_hook.protocol.events import Hold
from agent_hook.protocol.paths import format_path, lookup
from agent_hook.protocol.printable import printable
from agent_hook.protocol.values import Json, Path, untyped

REQUEST = "request"


def _is_plain(value: Json) -> bool:
    """Only JSON's escapes can show a control character, or keep a carriage return."""
    if not isinstance(value, str) or "\x85" in value:
        return False
    text = value.replace("\n", "").replace("\t", "")
    return printable(text) == text


class Editing:
    def __init__(self, debugger: Debugger, hold: Hold, set_: Callable[[Path, str, Entered], Awaitable[Reply]]) -> None:
        self._debugger, self._hold, self._set = debugger, hold, set_
        self._replies: list[Reply] = []

    @property
    def reply(self) -> Reply:
        lines = [line for each in self._replies for line in each.lines]
        return Reply(lines, self._replies[-1].data) if lines else Reply.of("nothing was changed")

    async def _write(self, path: Path, old: Json, new: Json) -> None:
        """It sends the smallest part that holds every change, which is what the timeline then shows."""
        places = [change.path[: None if change.kind == "changed" else -1] for change in changes(old, new)]
        alike = takewhile(lambda parts: len(set(parts)) == 1, zip(*places, strict=False))
        inner = tuple(parts[0] for parts in alike)
        value, base = json.dumps(lookup(new, inner)), Entered(json.dumps(lookup(old, inner)))
        self._replies.append(await self._set((*path, *inner), value, base))

    async def value(self, path: Path, value: Json, *, as_text: bool) -> None:
        async def apply_json(edited: str) -> None:
            try:
                new = json.loads(edited)
            except ValueError as error:
                raise Refused(f"not valid JSON: {error}") from None
            await self._write(path, value, new)

        frontend, title = self._debugger.frontend, f"{format_path(path)} · {self._hold.subject} {self._hold.name}"
        if as_text and _is_plain(value):
            await frontend.edit_text(title, value, lambda edited: self._write(path, value, edited))
        else:
            await frontend.edit_json(title, json.dumps(value, indent=2, ensure_ascii=False), apply_json)

    def request(self) -> RequestTexts:
        hold = next((each for each in self._debugger.source.status.holds if each.id == self._hold.id), None)
        if hold is None:
            raise Refused(f"hold {self._hold.id} has gone")
        return RequestTexts(untyped(hold.values.get("args") or {}))

    async def messages(self) -> Reply:
        await (self._as_list() if self._debugger.frontend.is_screen else self._as_document())
        reply = self.reply
        advice = styled(("`retry 10` tries this request, and `keep` keeps the edit for later ones", "dim"))
        return Reply([*reply.lines, advice], reply.data) if self._replies else reply

    async def _as_document(self) -> None:
        request, path = self.request(), ("args",)
        if (document := request.document()) is None:
            await self.value(path, request.args, as_text=False)
        else:
            await self._debugger.frontend.edit_text(
                REQUEST, document, lambda edited: self._write(path, request.args, request.read_document(edited))
            )

    async def _as_list(self) -> None:
        at, problem, earlier = 0, "", list[Json]()
        while True:
            request = self.request()
            rows = [(row.role, _gist(request.value(row))) for row in request.rows]
            choice = await self._debugger.frontend.choose_message(f"request · {self._hold.name}", rows, at, problem)
            if choice is None:
                return
            (action, at), problem, written = choice, "", len(self._replies)
            try:
                if action != "undo":
                    await self._act(action, request, request.rows[at] if rows else None)
                    earlier += [request.args] * (len(self._replies) > written)
                elif earlier:
                    await self._write(("args",), request.args, earlier.pop())
            except Refused as refusal:
                problem = str(refusal)

    async def _act(self, action: str, request: RequestTexts, row: Row | None) -> None:
        frontend, args = self._debugger.frontend, request.args
        if action == "add":
            role = await frontend.choose("Add a message", "Whose is it?", [(role, "") for role in ROLES])
            if role is not None:
                request.added(row, ROLES[role], "")  # A refusal must come before the typing.
                await frontend.edit_text(
                    f"new {ROLES[role]} message",
                    "",
                    lambda text: self._write(("args",), args, request.added(row, ROLES[role], text)),
                )
        elif action == "json" or row is None:
            await self.value(("args",), args, as_text=False)
        elif action == "drop":
            await self._write(("args",), args, request.dropped(row))
        else:
            await self.value(("args", *row.path), request.value(row), as_text=True)


def _gist(value: Json) -> str:
    if isinstance(value, str):
        return " ".join(value[:400].split())
    calls = read_message(value).of_kind("call")
    return ", ".join(f"→ {call.name} {preview(call.value)}" for call in calls) or preview(value, 200)
