"""Claude Code's sessions, and what `claude -p --output-format stream-json` prints, each with its sub-agents.

Sub-agents are found in the session itself, in `SESSION/subagents/`, and in `agent-ID.jsonl` beside it. Prompts follow
compactions and rewinds. Claude Code's own notices are not model calls, and a session that ends in an API error has
failed.
"""

from pathlib import Path

from agdbg.sources.foreign.documents import read_neighbour
from agdbg.sources.foreign.transcripts.claude_code_agent import Agent
from agdbg.sources.foreign.transcripts.turns import Missing, Reply, Transcript, Turn, seconds
from agent_hook.protocol.replies import first_text
from agent_hook.protocol.values import Json

NAME = "a Claude Code session"
_SESSION_ID = (("sessionId",), ("session_id",))


def recognises(record: Json) -> bool:
    is_message = record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)
    return is_message and "content" in record["message"]


def read(records: list[Json], path: Path) -> list[Transcript]:
    sessions = _sessions_in(records)
    return [each for session in sessions for each in _read(session, path, path.stem if len(sessions) == 1 else None)]


def _sessions_in(records: list[Json]) -> list[list[Json]]:
    """Files may have been joined. A session that goes on from another's records is that one, resumed."""
    origins: dict[str, str] = {}
    by_uuid: dict[str | None, str] = {}
    for record in records:
        if (key := first_text(record, _SESSION_ID)) and (uuid := record.get("uuid")):
            origin = by_uuid.get(uuid) or by_uuid.get(record.get("parentUuid")) or key
            by_uuid[uuid] = origins.setdefault(key, origin)
    sessions: dict[str, list[Json]] = {}
    latest = next(iter(origins), "")
    for record in records:
        latest = origins.get(first_text(record, _SESSION_ID) or "", latest)
        sessions.setdefault(latest, []).append(record)
    return [session for session in sessions.values() if any(map(recognises, session))]


def _read(records: list[Json], path: Path, folder_name: str | None) -> list[Transcript]:
    session = _Session()
    session.add(records, NAME)
    session_id = next(filter(None, (first_text(record, _SESSION_ID) for record in reversed(records))), None)
    is_whole = bool(session.main.calls or session.main.replies)
    folders = {path.parent / name / "subagents" for name in (folder_name, session_id) if name and is_whole}
    for file in sorted(file for folder in folders for file in folder.glob("**/agent-*.jsonl")):
        session.add_file(file, path.parent)
    # Older versions keep every session's sub-agents beside it. The list grows by those that these have started.
    for agent_id in session.named:
        session.add_file(path.parent / f"agent-{agent_id}.jsonl", path.parent)
    transcripts = session.nested()
    for transcript in transcripts:
        transcript.thread_id = session_id
    return transcripts


class _Session:
    def __init__(self) -> None:
        self._reply_ids: set[str] = set()
        self.main = Agent(self._reply_ids)
        self.named: list[str] = []
        """The sub-agents that a record has told of."""
        self._agents: dict[str, Agent] = {}
        self._writers: dict[str | None, Agent] = {}
        """By the `uuid` of a record."""
        self._callers: dict[str, str] = {}
        """By a sub-agent's id, the tool call that started it."""

    def add(self, records: list[Json], name: str, agent_id: str | None = None) -> None:
        for number, record in enumerate(records, 1):
            agent, uuid = self._agent_of(record, agent_id), record.get("uuid")
            if uuid is None or self._writers.get(uuid) is not agent:  # A resumed session may repeat its records.
                self._writers[uuid] = agent
                agent.add(record, f"record {number} of {name}")
                self._note_sub_agent(record)

    def add_file(self, file: Path, folder: Path) -> None:
        agent_id = file.stem.removeprefix("agent-")
        if agent_id not in self._agents and (records := read_neighbour(file, folder)):
            self.add(records, file.name, agent_id)
            if call_id := first_text(read_neighbour(file.with_suffix(".meta.json"), folder), ((0, "toolUseId"),)):
                self._callers[agent_id] = call_id

    def _agent_of(self, record: Json, key: str | None) -> Agent:
        if key is None and (key := first_text(record, (("parent_tool_use_id",),))):
            self._callers[key] = key
        elif key is None and record.get("isSidechain"):
            earlier = self._writers.get(record.get("parentUuid") or "")
            if not record.get("agentId") and earlier is not None and earlier is not self.main:
                return earlier
            key = first_text(record, (("agentId",), ("uuid",))) or ""
        if key is not None and key not in self._agents:
            self._agents[key] = Agent(self._reply_ids)
        return self.main if key is None else self._agents[key]

    def _note_sub_agent(self, record: Json) -> None:
        agent_id = first_text(record, (("toolUseResult", "agentId"), ("data", "agentId")))
        call_id = first_text(record, (("message", "content", 0, "tool_use_id"), ("parentToolUseID",)))
        if agent_id and call_id and agent_id not in self._callers:
            self._callers[agent_id] = call_id
            self.named.append(agent_id)
        if call_id in self._agents and isinstance(report := record.get("tool_use_result"), dict):
            self._agents[call_id].add_last_reply(report, seconds(record.get("timestamp")))

    def nested(self) -> list[Transcript]:
        """The outermost runs, with each sub-agent after the reply that called it."""
        agents = {key: agent for key, agent in self._agents.items() if agent.replies or agent.prompt}
        calls = {key: (agent, *call) for agent in (self.main, *agents.values()) for key, call in agent.calls.items()}
        by_prompt: dict[str | None, list[str]] = {}
        taken = set(self._callers.values())
        for call_id, (_, _, arguments) in calls.items():
            if call_id not in taken and (prompt := first_text(arguments, (("prompt",),))):
                by_prompt.setdefault(prompt, []).append(call_id)
        started: dict[int, list[Turn]] = {}
        loose: list[Transcript] = []
        placed = {self.main}
        for key, agent in sorted(agents.items(), key=lambda pair: pair[1].transcript.time):
            called_by = self._callers.get(key) or (by_prompt.get(agent.prompt) or [""]).pop(0)
            caller, reply, arguments = calls.get(called_by, (None, None, None))
            if caller in placed:
                agent.transcript.called_by, agent.transcript.name = called_by, _name(arguments)
                started.setdefault(id(reply), []).append(agent.transcript)
            else:
                loose.append(agent.transcript)
            placed.add(agent)
        for key in self.named:
            if key not in agents and self._callers[key] in calls:
                text = f"the calls of a sub-agent are not counted: agent-{key}.jsonl is not with this file"
                started.setdefault(id(calls[self._callers[key]][1]), []).append(Missing(text))
        for agent in placed:
            turns = agent.transcript.turns
            turns[:] = [each for turn in turns for each in (turn, *started.get(id(turn), ()))]
        if not any(isinstance(turn, Reply) for turn in self.main.transcript.turns) and loose:
            return loose
        _insert_by_time(self.main.transcript, loose)
        return [self.main.transcript]


def _name(arguments: Json) -> str:
    words = (first_text(arguments, ((key,),)) for key in ("subagent_type", "description"))
    return ": ".join(filter(None, words))


def _insert_by_time(transcript: Transcript, loose: list[Transcript]) -> None:
    turns: list[Turn] = []
    waiting = loose[::-1]
    for turn in transcript.turns:
        while waiting and 0 < waiting[-1].time < turn.time:
            turns.append(waiting.pop())
        turns.append(turn)
    transcript.turns = [*turns, *reversed(waiting)]
