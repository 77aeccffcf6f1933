"""The two pages of the protocol name all of it, and are enough to write a hook from."""

import re
import shutil
from pathlib import Path

import msgspec
import pytest

from agdbg.sources.via import Answer, Wish
from agent_hook.control.machine import WORDS
from agent_hook.protocol import commands, events
from agent_hook.protocol.deltas import delta
from agent_hook.protocol.values import PLACEHOLDER_TAGS
from agent_hook.storage.discovery import Announcement
from tests.debugger.xstate.programs import PACKAGES, needs_packages
from tests.manual.pages import blocks, page, rows, sections

RECORDING, PROTOCOL = "docs/recording.md", "docs/protocol.md"
NEVER_WRITTEN = (events.Record, events.Tagged, events.Unknown)
STRUCTS = [Announcement, Wish, Answer] + [
    each
    for module in (events, commands)
    for name, each in vars(module).items()
    if isinstance(each, type) and issubclass(each, msgspec.Struct) and each.__module__ == module.__name__
    if name[0] != "_" and each not in NEVER_WRITTEN
]
# Any other is found by its `type`: in a heading, or at the start of a row.
PLACES = {
    Announcement: (PROTOCOL, "the-discovery-file"),
    Wish: (PROTOCOL, "relay"),
    Answer: (PROTOCOL, "relay"),
    commands.Request: (PROTOCOL, "commands"),
    commands.Entered: (PROTOCOL, "commands"),
    commands.Imported: (PROTOCOL, "imported"),
    commands.BreakpointStatus: (PROTOCOL, "breakpoints"),
    commands.Listing: (PROTOCOL, "showsource"),
    events.Hold: (PROTOCOL, "a-hold"),
    events.Event: (RECORDING, "events"),
    events.Continuation: (RECORDING, "segments-and-continues"),
    events.Failure: (RECORDING, "error"),
    events.Usage: (RECORDING, "usage"),
    events.Node: (RECORDING, "nodes"),
    events.Edge: (RECORDING, "edges"),
    events.Invoked: (RECORDING, "invokes"),
}


def description(struct):
    usual = PROTOCOL if struct.__module__ == commands.__name__ else RECORDING, struct.__struct_config__.tag
    name, word = PLACES.get(struct, usual)
    for anchor, text in sections(name).items():
        if word == anchor or f"`{word}`" in text.partition("\n")[0]:
            return text
    assert word in rows(page(name)), f"{name} does not describe {struct.__name__}"
    return " ".join(rows(page(name))[word])


@pytest.mark.parametrize("struct", STRUCTS, ids=lambda struct: struct.__name__)
def test_every_field_is_described_and_the_required_ones_are_bold(struct):
    text = description(struct)
    inherited = events.Event.__struct_fields__ if events.Event in struct.__bases__ else ()
    fields = [field for field in msgspec.structs.fields(struct) if field.name not in inherited]
    assert [field.name for field in fields if f"`{field.name}`" not in text] == []
    assert [field.name for field in fields if field.required and f"**`{field.name}`**" not in text] == []


def test_the_pages_list_the_commands_tags_operations_and_words_that_there_are():
    tags = {each.__struct_config__.tag for each in commands.Command.__args__}
    assert rows(sections(PROTOCOL)["commands"]).keys() - {"type"} == tags
    assert rows(sections(RECORDING)["tags"]).keys() - {"$tag"} == {"ref", "typed", *PLACEHOLDER_TAGS}
    assert tuple(re.findall(r"`(.+?)`", rows(page(PROTOCOL))["allows"][0])) == WORDS
    made = delta({"gone": 1, "items": []}, {"items": [1], "new": 1})
    said = rows(sections(RECORDING)["a-value-line"])
    assert {(row.split('"')[1], row.count(",") + 1) for row in said} == {(each[0], len(each)) for each in made}


def test_the_example_frames_decode():
    frames = re.findall(r"^([←→]) (\{.*)", page(PROTOCOL), re.MULTILINE)
    assert frames
    for direction, frame in frames:
        msgspec.json.decode(frame, type=commands.Request if direction == "→" else commands.Message)


def test_the_example_recording_opens(lab):
    client = lab.open(lab.write(blocks(page(RECORDING), "json")[0], "example.jsonl"))
    assert client.outline() == ["run support ok", "  tool refund ok"]
    assert client.data("print state") == {"attempts": 1}


def start_hook(lab, *options):
    (lab.folder / "node_modules").symlink_to(PACKAGES)
    program = lab.spawn(["node", shutil.copy(Path(__file__).with_name("hook.mjs"), lab.folder), *options])
    program.printed("\n")
    return program, *program.stdout.split()[1:]


@needs_packages
def test_a_hook_in_javascript_is_held_edited_and_continued_at_its_address(lab, monkeypatch):
    program, url, token = start_hook(lab)
    assert "token is wrong" in lab.agdbg("exec", url, "-c", "wait", code=2, env={"AGDBG_TOKEN": "other"}).stderr
    monkeypatch.setenv("AGDBG_TOKEN", token)
    assert "this hook cannot step" in lab.agdbg("exec", url, "-c", "step", code=1).stderr
    lines = ("wait", "print args", "set args.amount 90", "continue", "wait")
    held, args, _, _, end = lab.agdbg_json("exec", url, *(word for line in lines for word in ("-c", line)))
    assert held["text"] == 'hold 1: before tool refund(order="8812", amount=900)'
    assert args["data"] == {"order": "8812", "amount": 900}
    assert end["text"] == "the process exited"
    assert program.finish().endswith("refunded 90\n")
    (call,) = lab.open(lab.folder / "shop.jsonl").calls("tool")
    assert (call.args["amount"], call.result) == (90, "refunded 90")


@needs_packages
@pytest.mark.skipif(not shutil.which("flock"), reason="needs the flock command")
def test_a_hook_in_javascript_is_found_by_its_discovery_file(lab):
    program, _, _ = start_hook(lab, "--announce")
    (listed,) = lab.agdbg_json("ps")
    assert (listed["pid"], listed["name"], listed["status"]) == (program.pid, "shop.js", "held")
    lab.agdbg("exec", "shop.js", "-c", "detach")
    assert program.finish().endswith("refunded 900\n")
    assert lab.agdbg_json("ps") == []
