"""Gives each conversation a run of its own, where the program has opened none.

A request carries on a conversation if it repeats that one's last message and adds to it, or names a reply or its id.
Several may fit, as when two users open with the same words. Then the reply decides, and after it the thread or task.
"""

import collections
from typing import Any

from agent_hook.control.branch import Branch
from agent_hook.engine import placing, recording
from agent_hook.engine.calls import ActiveRun, Call, Host
from agent_hook.engine.position import current_branch, current_implicit_run
from agent_hook.protocol.conversation import Message, read_message, read_reply, read_request
from agent_hook.protocol.held import link_of, links_to
from agent_hook.protocol.values import Json

_MOST_OPEN = 100
_MOST_MESSAGES_ADDED = 200
_MOST_LINKS = 200


def _mark(message: Message) -> int:
    """Equal for one message in two requests, though a client may have moved its cache markers."""
    return hash((message.role, *((part.name, part.call_id, str(part.value)) for part in message.parts)))


def _said(message: Message) -> tuple[str, list[str | None]]:
    return message.text.strip(), [part.call_id for part in message.of_kind("call")]


class _Prompt:
    def __init__(self, body: dict[str, Json]) -> None:
        self.messages = read_request(body).prompt
        self.last = read_message(self.messages[-1] if self.messages else "")
        said = (each for each in map(read_message, self.messages) if each.role not in ("system", "developer"))
        self.opening = _mark(next(said, self.last))
        self.is_past_opening = any(each.role == "assistant" for each in said)
        self.previous_reply = link_of(body)


class _Conversation:
    def __init__(self, run: ActiveRun, prompt: _Prompt) -> None:
        self.run = run
        self.latest: Call | None = None
        self._earlier_links = collections.deque[str](maxlen=_MOST_LINKS)
        self.hear(prompt)
        run.spec.owner, run.spec.on_start, run.expects_tools = self, self._note_start, self._expects_tools

    def hear(self, prompt: _Prompt) -> None:
        self.opening, self.last_mark, self.last_text = prompt.opening, _mark(prompt.last), prompt.last.text
        self._earlier_links += {*self._latest_links, prompt.previous_reply or ""} - {""}

    def _note_start(self, call: Any) -> None:
        if call.kind == "model" and call.parent is self.run:
            self.latest = call

    @property
    def reply(self) -> Json:
        return self.latest and self.latest.captured_result

    @property
    def _latest_links(self) -> list[str]:
        return links_to(self.latest.args, self.reply) if self.latest else []

    def is_known_as(self, link: str) -> bool:
        """Also by an earlier reply's id, which a request names after a failure or to take another way."""
        return link in self._earlier_links or link in self._latest_links

    def _expects_tools(self) -> bool:
        return any(message.of_kind("call") for message in read_reply(self.reply))

    def is_rewritten_by(self, prompt: _Prompt) -> bool:
        """The same request again, one prompt that grows, or a history whose later part was shortened."""
        has_grown = bool(self.last_text) and prompt.last.text.startswith(self.last_text)
        is_shortened = prompt.is_past_opening and prompt.opening == self.opening
        return has_grown or is_shortened or _mark(prompt.last) == self.last_mark


def _carried_on(prompt: _Prompt, known: list[_Conversation], branch: Branch) -> _Conversation | None:
    own = [each for each in known if each.latest and each.latest.frame.branch is branch][:1]
    if prompt.previous_reply:
        named = [each for each in known if each.is_known_as(prompt.previous_reply)]
        return next(iter([each for each in own if each in named] or named), None)
    following = prompt.last
    for message in map(read_message, reversed(prompt.messages[-_MOST_MESSAGES_ADDED:-1])):
        mark = _mark(message)
        if fitting := [each for each in (*own, *known) if each.last_mark == mark]:
            answered = (each for each in fitting if _said(following) in map(_said, read_reply(each.reply)))
            return next(answered, fitting[0])
        following = message
    return next((each for each in own if each.is_rewritten_by(prompt)), None)


def parent_of_turn(session: Host, body: dict[str, Json]) -> Call:
    around = placing.open_call(session)
    if around is not None and not (around is around.run_record and around.run_record.is_implicit):
        return around
    if (around and around.frame.aborted) or (session.answers is not None and session.answers.has_one_implicit_run()):
        return placing.enclosing_call(session)
    prompt, branch = _Prompt(body), current_branch(session.journal.seq)
    with session.implicit_lock:
        runs = session.implicit_runs[::-1]
        if conversation := _carried_on(prompt, [run.owner for run in runs if run.owner], branch):
            conversation.hear(prompt)
        else:
            # Only its own thread or task takes over the calls so far, or timing would decide who does.
            unspoken = next((run for run in runs if run.owner is None and run.frame.branch is branch), None)
            conversation = _Conversation(unspoken or placing.begin_implicit_run(session), prompt)
        session.implicit_runs.sort(key=lambda run: run is conversation.run)
        least_recent = [run.owner for run in session.implicit_runs[:-_MOST_OPEN] if run.owner]
    current_implicit_run.set(conversation.run)
    for each in least_recent:
        if each.latest is not None and each.latest.frame.ended is not None:
            recording.end(each.run)
    return conversation.run
