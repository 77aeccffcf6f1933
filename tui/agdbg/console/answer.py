"""Answering an idle run, speaking to a model, and running a tool by hand."""

import json

from agdbg.console.completers import known_names
from agdbg.console.debugger import Debugger, Need
from agdbg.console.registry import Reply, allows, command, is_live, split_word
from agdbg.console.selection import by_urgency
from agdbg.model.payloads import Payload
from agdbg.text.safe import styled
from agdbg.text.schemas import example, signature
from agdbg.text.summaries import asked
from agdbg.text.values import value_lines
from agent_hook.errors import Refused
from agent_hook.protocol.commands import CallTool, Entered, ListTools, Say, Send
from agent_hook.protocol.conversation import read_request, read_tool
from agent_hook.protocol.events import Hold
from agent_hook.protocol.paths import suggest
from agent_hook.protocol.values import Json


def _idle(debugger: Debugger, event: str = "") -> Hold | None:
    """The selected idle run; when a hold was selected only for being the oldest, the oldest idle run.

    Beside machines at rest, it is the first that accepts the event.
    """
    holds = by_urgency(debugger.current.status.holds if debugger.current else [])
    idle = [hold for hold in holds if hold.kind == "idle"]
    if debugger.cursor is None and debugger.pinned_run is None:
        machines = [hold for hold in idle if hold.subject == "machine"]
        asking = [hold for hold in idle if hold.subject != "machine"][:1]
        accepting = [hold for hold in (*asking, *machines) if event.lower() in map(str.lower, hold.accepts)]
        idle = accepting if machines and accepting else idle
    return debugger.hold if debugger.hold in idle or not idle or debugger.selection.chosen else idle[0]


def _accepted(debugger: Debugger, words: list[str], typing: str) -> list[str]:
    hold = _idle(debugger)
    if hold is None or not words:
        return list(hold.accepts) if hold else []
    schema = next((schema for name, schema in hold.accepts.items() if name.lower() == words[0].lower()), None)
    return [json.dumps(example(schema))] if schema is not None and len(words) == 1 else []


@command(
    "answer", "send [EVENT] [JSON]", key="a", applies=allows("send"), complete=_accepted, asks=True, needs=Need.STATUS
)
async def send(debugger: Debugger, text: str) -> Reply:
    """Resume an idle run with one of the events it accepts. Alone, it offers them as a list."""
    if text and is_live(debugger) and debugger.source.status.takes_events and debugger.hold is None:  # It is busy.
        event, data = split_word(text)
        return Reply.of_ack(await debugger.source.request(Send(0, event, Entered(data) if data else None)))
    idle = _idle(debugger, split_word(text)[0])
    if idle is not None and idle is not debugger.hold:
        debugger.selection.check(idle)
    hold = idle if idle is not None and idle is not debugger.hold else debugger.require_hold()
    event, data = split_word(text)
    if text in hold.accepts:
        event, data = text, ""
    replies: list[Reply] = []

    async def deliver(payload: str) -> None:
        request = Send(hold.id, event, Entered(payload) if payload else None, confirmed=hold.confirm is not None)
        replies.append(Reply.of_ack(await debugger.source.request(request)))
        debugger.released(hold)

    question = asked(hold.prompt, 600)
    if hold.confirm is not None and not await debugger.frontend.confirm(f"Asked: {question} · {hold.confirm}"):
        return Reply.of("nothing was sent")
    if not event and hold.accepts:
        options = [(name, "" if schema is None else signature(schema)) for name, schema in hold.accepts.items()]
        is_settled = hold.confirm is not None and len(options) == 1
        shown = f"{question}\nwarning: {hold.warning}" if hold.warning else question
        chosen = 0 if is_settled else await debugger.frontend.choose("Answer", shown, options)
        if chosen is None:
            return Reply.of("nothing was sent")
        event, schema = list(hold.accepts.items())[chosen]
        if schema is not None:
            form = json.dumps(example(schema), indent=2, ensure_ascii=False)
            sent = await debugger.frontend.edit_json(f"{event} {signature(schema)}", form, deliver)
            return replies[-1] if sent else Reply.of("nothing was sent")
    await deliver(data)
    return replies[-1]


@command("answer", "say TEXT", applies=allows("say"), needs=Need.STATUS)
async def say(debugger: Debugger, text: str) -> Reply:
    """Add a user message, where the framework has a place for one."""
    return Reply.of_ack(await debugger.source.request(Say(debugger.require_hold().id, text)))


def _tool_names(debugger: Debugger, words: list[str], typing: str) -> list[str]:
    return [] if words else known_names(debugger, "tool")


@command("answer", "call TOOL [JSON]", applies=is_live, complete=_tool_names, needs=Need.STATUS)
async def call(debugger: Debugger, text: str) -> Reply:
    """Really run a tool with these arguments. It is recorded apart from the run."""
    name, arguments = split_word(text)
    try:
        args = json.loads(arguments or "{}")
    except ValueError as error:
        raise Refused(f"the arguments are not valid JSON: {error}") from None
    if not isinstance(args, dict):
        raise Refused(f'the arguments go by name: call {name} {{"name": …}}')
    hold = debugger.hold
    ack = await debugger.source.request(CallTool(name, args, hold.id if hold else None))
    return Reply([styled(ack.message), *(line.whole() for line in value_lines("", ack.data["result"], 2))], ack.data)


async def _known_tools(debugger: Debugger) -> list[dict[str, Json]]:
    """What the process declares, completed by what its latest prompts offered the model."""
    history = debugger.source.history
    tools = {entry.name: {"name": entry.name, "description": "", "schema": None} for entry in history.tool_calls}
    for name, declared in history.declared_tools.items():
        tools[name] = history.store.resolve(
            {"name": name, "description": declared.description, "schema": declared.schema}
        )
    for run in history.runs[-20:]:
        offered = read_request(Payload(history, run.last_model_call).args).tools if run.last_model_call else []
        for name, description, schema in map(read_tool, offered):
            tools[name] = {"name": name, "description": description, "schema": schema}
    for tool in (await debugger.source.request(ListTools())).data if is_live(debugger) else ():
        if tool["schema"] is not None or tool["name"] not in tools:
            tools[tool["name"]] = tool
        elif "binding" in tool:
            tools[tool["name"]]["binding"] = tool["binding"]
    return [tools[name] for name in sorted(tools)]


@command("look", "tools [NAME]", complete=_tool_names, needs=Need.HISTORY)
async def tools(debugger: Debugger, text: str) -> Reply:
    """List the known tools with their schemas and the lines that they are bound to, or show one in full."""
    known = await _known_tools(debugger)
    shown = [tool for tool in known if text in ("", tool["name"])]
    if text and not shown:
        raise Refused(f"there is no tool {text}{suggest(text, [tool['name'] for tool in known])}")
    lines = []
    for tool in shown:
        schema, description = tool["schema"], str(tool["description"])
        lines.append(styled((tool["name"], "bold"), f" {signature(schema)}" if schema is not None else ""))
        lines += [styled((f"  {line}", "dim")) for line in description.splitlines()[: None if text else 1]]
        lines += [styled(f"  {tool['binding']}")] if "binding" in tool else []
        lines += [line.whole() for line in value_lines("schema", schema, 2)] if text else []
    return Reply(lines or [styled("no tools are known yet")], shown)
