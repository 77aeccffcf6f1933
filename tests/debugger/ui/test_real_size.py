"""Sub-agents, plumbing and long prompts: the rows, the conversation and the totals that are made of them."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.style import Style

from agdbg.model import search
from agdbg.model.agents import agent_at, group_around
from agdbg.model.branches import shown_change
from agdbg.model.history import History
from agdbg.model.outline import Outline
from agdbg.model.turns import said_in
from agdbg.sources.targets import open_file
from agdbg.text.colours import coloured
from agdbg.text.details import details
from agdbg.text.markdown import markdown_lines
from agdbg.text.names import cut
from agdbg.text.usage import usage_lines
from agent_hook.protocol import events
from tests.screen import screen

SYSTEM = "\n".join(f"Rule {number}: cite your sources." for number in range(80))
BRIEF = "Research this vector database thoroughly, and report on its price: {}. Be brief."
TOPICS = ("pgvector", "Qdrant")


class Recording:
    def __init__(self):
        self.lines = [events.Header(format="agdbg", version=events.FORMAT_VERSION, pid=1, name="agent.py", time=0)]

    def add(self, event):
        event.seq = event.time = len(self.lines)
        self.lines.append(event)
        return event.seq

    def start(self, kind, name, call=None, **args):
        return self.add(events.Start(kind=kind, name=name, call=call, args=args))

    def call(self, kind, name, call, result=None, usage=None, **args):
        seq = self.start(kind, name, call, **args)
        self.add(events.End(call=seq, result=result, usage=usage))
        return seq

    def ask(self, run, messages, text, *calls):
        """As LangChain asks Anthropic: fresh ids, and each tool call both as a block and in `tool_calls`."""
        blocks = [{"type": "tool_use", "id": f"c{at}", "name": name, "input": args} for at, name, args in calls]
        listed = [{"id": f"c{at}", "name": name, "args": args} for at, name, args in calls]
        reply = {"type": "ai", "content": [{"type": "text", "text": text}, *blocks], "tool_calls": listed}
        prompt = [{"type": "system", "content": SYSTEM, "id": f"m{len(self.lines)}"}, *messages]
        step = self.start("step", "model", run)
        usage = events.Usage(input_tokens=1000, output_tokens=10, cache_read_tokens=700, cache_write_tokens=200)
        seq = self.call("model", "claude", step, reply, usage, messages=prompt)
        self.add(events.Log(call=seq, level="INFO", logger="httpx", message='HTTP Request: POST / "HTTP/1.1 200 OK"'))
        self.add(events.End(call=step))
        messages.append(reply)
        self.add(events.Snapshot(call=step, state={"messages": list(messages)}))

    @property
    def data(self):
        return b"".join(msgspec.json.encode(line) + b"\n" for line in self.lines)

    def history(self):
        history = History()
        history.feed(self.data)
        return history


def answer(at, content):
    return {"type": "tool", "tool_call_id": f"c{at}", "content": content}


@pytest.fixture
def team():
    made, messages = Recording(), [{"type": "human", "content": "Compare them"}]
    lead = made.start("run", "lead")
    made.call("step", "TodoMiddleware.before_agent", lead)
    made.ask(lead, messages, "Asking two.", *((topic, "task", {"brief": BRIEF.format(topic)}) for topic in TOPICS))
    tools = [made.start("tool", "task", lead, brief=BRIEF.format(topic)) for topic in TOPICS]
    chats = [[{"type": "human", "content": BRIEF.format(topic)}] for topic in TOPICS]
    runs = [made.start("run", "researcher", tool, messages=list(chat)) for tool, chat in zip(tools, chats, strict=True)]
    for topic, tool, run, chat in zip(TOPICS, tools, runs, chats, strict=True):
        made.ask(run, chat, "Looking.", (1, "price", {"of": topic}))
        made.call("tool", "price", run, price := f"{len(topic)}242", of=topic)
        chat.append(answer(1, price))
        made.ask(run, chat, f"It costs **{price}**.")
        made.add(events.End(call=run))
        made.add(events.End(call=tool, result=price))
        messages.append(answer(topic, price))
    made.ask(lead, messages, "Qdrant is cheaper.")
    made.add(events.End(call=lead))
    return made


@pytest.mark.anyio
async def test_a_sub_agent_is_named_followed_and_read_as_a_conversation(team, tmp_path):
    (tmp_path / "run.jsonl").write_bytes(team.data)
    async with screen(target=open_file(str(tmp_path / "run.jsonl")), size=(110, 24)) as ui:
        timeline = ui.panes.timeline
        await ui.shows("…pgvector", "…Qdrant", pane=timeline)
        assert "Middleware" not in ui.text(timeline) and "HTTP" not in ui.text(timeline)
        ui.burst("g*")
        await ui.shows("TodoMiddleware", "HTTP Request", pane=timeline)
        ui.burst("*jjj=")
        await ui.shows("following", "…pgvector", pane=timeline)
        assert "…Qdrant" not in ui.text(timeline)
        ui.burst("=m")
        await ui.shows("Conversation · lead", "system  80 lines", "→ 6242", "Qdrant is cheaper.")
        assert "Rule 40" not in ui.text()
        ui.burst("gjjjjjjjj\n")
        await ui.shows("Conversation · researcher", '▸ ✓ price(of="Qdrant") → 6242', "It costs 6242.")
        ui.burst("g ")
        await ui.shows("▾ system", "Rule 12: cite")


def test_a_conversation_has_each_message_once_and_each_call_with_its_result(team):
    history = team.history()
    first, *_, last = history.runs[0].model_calls
    said = [*said_in(history, None, first, last), *said_in(history, first, last, None)]
    assert [
        (each.role, each.part.name or each.part.value[:12], each.result and each.result.value) for each in said
    ] == [
        ("system", SYSTEM[:12], None),
        ("user", "Compare them", None),
        ("assistant", "Asking two.", None),
        ("assistant", "task", "8242"),
        ("assistant", "task", "6242"),
        ("assistant", "Qdrant is ch", None),
    ]


def test_what_is_new_ignores_ids_and_is_where_the_call_opens(team):
    history = team.history()
    first, *_, last = history.runs[0].model_calls
    lines = list(details(history, last))
    opens_at = max(at for at, line in enumerate(lines) if line.is_anchor)
    assert [line.plain for line in lines[opens_at:][:2]] == [f"new since call {first.seq}", "assistant [2]"]


def test_usage_has_each_agent_and_the_cache(team):
    history = team.history()
    lines = [line.plain for line in usage_lines(history, history.runs[0], 67)]
    heading, *rows = lines[lines.index("agents") + 1 :][:4]
    assert "cache read" in heading and max(map(len, rows)) <= 67
    assert all(name in row for name, row in zip(("lead", *TOPICS), rows, strict=True))
    assert {tuple(row.split()[-6:-1]) for row in rows} == {("2", "2.0k", "20", "1.4k", "400")}


@pytest.mark.anyio
async def test_a_long_run_is_priced_in_turns_and_shows_no_cost_until_that_is_whole(tmp_path):
    made = Recording()
    run = made.start("run", "r")
    for _ in range(400):
        usage = events.Usage(model="gpt-4o", input_tokens=100_000, output_tokens=0)
        made.add(events.End(call=made.start("model", "ask", run), usage=usage))
    history = made.history()
    history.prices.come_in_turns = True
    lines = [line.plain for line in usage_lines(history, history.runs[0])]
    assert "pricing…" in lines[0] and "$" not in "".join(lines)
    (tmp_path / "long.jsonl").write_bytes(made.data)
    async with screen(target=open_file(str(tmp_path / "long.jsonl"))) as ui:
        await ui.shows("RECORDING")
        await ui.press("u")
        await ui.shows("gpt-4o", "≈$100.00")


def test_a_value_is_first_seen_in_the_innermost_call_that_made_it(team):
    found = [each for batch in search.lineage(team.history(), "6242") for each in batch]
    assert min(found, key=lambda each: each.made_at).entry.name == "price"


def test_plumbing_shows_once_something_happens_in_it():
    made, history = Recording(), History()
    outline, run = Outline(history), made.start("run", "r")
    outline.hides_plumbing = True
    steps = {
        name: made.start("step", f"{name}.after_model", run) for name in ("held", "failed", "wrote", "asked", "idle")
    }
    history.feed(before := made.data)
    assert [row.name for row in outline.rows] == ["r"]
    hold = events.Hold(id=1, kind="hold", run=run, call=steps["held"], subject="step", name="held", phase="before")
    made.add(events.Held(call=steps["held"], hold=hold))
    made.add(events.End(call=steps["failed"], status="error"))
    made.add(events.Snapshot(call=steps["wrote"], state={"a": 1}))
    model = made.start("model", "m", steps["asked"])
    for level, status in (("INFO", 200), ("INFO", 429), ("WARNING", 200)):
        made.add(events.Log(call=model, level=level, logger="httpx", message=f'POST / "HTTP/1.1 {status}"'))
    for name, changes_state in (("tools", True), ("model", False)):
        step = made.start("step", name, run)
        made.add(events.Snapshot(call=step, state={"a": 2}) if changes_state else events.Chunk(call=step))
        made.add(events.End(call=step))
    history.feed(made.data.removeprefix(before))
    names = [row.name.partition(".")[0] for row in outline.rows if row.kind != "finding"]
    assert names == ["r", "held", "failed", "wrote", "asked", "m", "INFO", "WARNING", "tools"]


@given(
    st.lists(st.tuples(st.integers(0, 99), st.booleans(), st.booleans()), min_size=1, max_size=25), st.integers(0, 99)
)
def test_rows_are_the_tree_without_what_is_folded_hidden_or_not_followed(moves, choice):
    made, history = Recording(), History()
    outline = Outline(history)
    outline.hides_plumbing = True
    for seq, (parent, is_plumbing, folds) in enumerate(moves, 1):
        made.start("function", "RunnableLambda" if is_plumbing else "f", parent % seq or None)
        history.feed(msgspec.json.encode(made.lines[-1]) + b"\n")
        if folds:
            outline.fold(history.entries[parent % seq], True)
            assert len(outline.rows) <= seq
    outline.follow(history.entries[choice] if choice < len(moves) else None)

    def shown(entries):
        for entry in filter(outline.is_in_view, entries):
            yield from [] if entry.is_plumbing else [entry]
            yield from shown(entry.children) if entry.is_plumbing or not outline.is_folded(entry) else []

    expected = list(shown(history.top_level))
    assert list(outline.rows) == expected
    assert list(map(outline.index_of, expected)) == list(range(len(expected)))


def test_a_tool_that_asks_a_model_is_a_sub_agent_even_without_a_run():
    made = Recording()
    run = made.start("run", "r")
    made.call("model", "m", run)
    made.call("model", "m", made.start("tool", "expert", run))
    history = made.history()
    outer, inner = history.runs[0].model_calls
    assert group_around(outer) is None and agent_at(outer).kind == "run"
    assert group_around(inner).name == agent_at(inner).name == "expert"


def test_loops_that_share_a_run_are_not_compared_with_each_other():
    made = Recording()
    run, chats = made.start("run", "r"), [[{"role": "user", "content": topic}] for topic in TOPICS]
    for _ in range(2):
        calls = []
        for chat in chats:
            made.add(events.Snapshot(call=run, state={"messages": list(chat)}))
            calls.append(made.start("model", "m", run, messages=list(chat)))
            chat.append({"role": "assistant", "content": "more"})
        for call in calls:
            made.add(events.End(call=call, result="more"))
    history = made.history()
    only, calls = history.runs[0], history.runs[0].model_calls
    moments = [shown_change(history, only, call, call.seq) for call in calls]
    assert [before for before, _ in moments] == [0, 0, calls[0].seq - 1, calls[1].seq - 1]
    assert f"new since call {calls[0].seq}" in [line.plain for line in details(history, calls[2])]


@pytest.mark.parametrize("width", [12, 20, 40])
def test_names_that_differ_still_do_when_cut(width):
    tools = [f"company_knowledge_base_{end}" for end in ("search_documents", "search_tickets", "fetch_page")]
    for names in (tools, [BRIEF.format(topic) for topic in TOPICS], ["x" * 60 + "1", "x" * 60 + "2"]):
        short = {cut(name, names, width) for name in names}
        assert len(short) == len(names) and max(map(len, short)) <= width


def test_rendered_text_loses_nothing_and_does_nothing():
    said = (
        "**bold** [here](https://x.test) <b>tag</b> [red]x[/red] \x1b]8;;u\x07 &#27;[2J\nnext\n\n<plan>\nstep\n</plan>"
    )
    lines = [line.whole() for line in markdown_lines(said, 100, 0)]
    text = "\n".join(line.plain for line in lines)
    assert all(part in text for part in ("bold here (https://x.test) <b>tag</b> [red]x[/red] ␛]8", "\nnext", "<plan>"))
    assert "\x1b" not in text and not any(getattr(span.style, "link", None) for line in lines for span in line.spans)


def test_output_keeps_its_colours_and_drops_other_escapes():
    line, style = coloured(
        "\x1b]0;title\x07\x1b[2K\x1b]8;;http://x\x1b\\a\x1b]8;;\x1b\\\x1b(B\x08 \x1b[31mred", Style()
    )
    assert line.plain == "a red"
    assert [(span.start, span.style.color.number) for span in line.spans if span.style.color] == [(2, 1)]
    assert coloured("10%\r20%\r", style)[0].plain == "20%" and style.color.number == 1
