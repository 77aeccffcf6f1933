"""`agdbg run FILE.py:OBJECT` and `start`."""

import pytest

from tests.harness import AGDBG
from tests.provider import Provider
from tests.screen import screen
from tests.starter.imported import REFUNDING, check_turns, copy_program, imported


def test_a_function_is_started_again_and_again_with_typed_arguments_and_replays(lab):
    program, client = imported(lab, "functions.py:refund")
    assert client.do("start damaged", "wait") == 'functions.py:refund returned "damaged: 8"'
    assert client.do("start fail", "wait") == "functions.py:refund raised ValueError: no reason"
    order = '{"reason": "late", "order": {"name": "A7", "amount": 900}}'
    assert client.at("break tool pay", f"start {order}") == "before tool pay"
    assert client.do("set args.amount 90", "continue", "wait").endswith('returned "late: 90"')
    assert "did you mean reason" in client.refusal('start {"reasn": "x"}')
    assert 'fee: "two"' in client.refusal('start {"reason": "x", "fee": "two"}')
    assert "missing a required argument: 'reason'. For example: start {" in client.refusal("start")
    assert "saves no threads" in client.refusal("threads")
    assert program.stdout == "PAID 8\nPAID 90\n"
    assert "raise ValueError" in program.stderr and "agent_hook" not in program.stderr

    replay = ("run", "--replay", client.source.file, "--verify", "functions.py:refund")
    done = lab.agdbg(*replay)
    assert "2 answers, no divergence" in done.stderr and done.stdout == ""
    source = (lab.folder / "functions.py").read_text()
    lab.write(source.replace("fee: int = 2", "fee: int = 3").replace("else 10", "else 100"), "functions.py")
    assert "fee" in lab.agdbg(*replay, code=1).stderr

    assert "`start` would run the old code" in lab.agdbg("exec", program.pid, "-c", "start damaged", code=1).stderr
    client.do("delete all", "reload")
    assert client.do("start damaged", "wait").endswith('returned "damaged: 97"')
    client.do("start my key is sk-proj-A1b2C3d4E5f6G7h8I9j0K1l2", "wait")
    assert "a start's input was redacted" in lab.agdbg(*replay, code=2).stderr


def test_exec_waits_for_the_import_and_a_run_starts_beside_a_held_one(lab):
    copy_program(lab, "functions")
    program = lab.spawn([*AGDBG, "run", "--no-ui", "--break", "state double if args.number == 1", "functions:double"])
    assert "before step double" in lab.agdbg("exec", "--timeout", 60, "-c", "start 1", "-c", "wait").stdout
    client = lab.attach(program)
    client.do("start 21")
    program.printed("returned 42")
    assert client.do("continue all", "wait") == "functions:double returned 2"


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["functions.py:settings"], "functions.py:settings is a dict, which agdbg cannot start"),
        (["functions.py:refnd"], "has no refnd; did you mean refund"),
        (["nowhere.py:graph"], "there is no file nowhere.py"),
        (["nowhere:graph"], "there is no module nowhere"),
        (["--checkpoints", "shop.bd", "functions.py:refund"], "there is no file shop.bd"),
        (["--checkpoints", "functions.py", "functions.py:refund"], "is not a SQLite database"),
        (["--checkpoints", "postgres://ann:hunter@two@127.0.0.1/shop", "functions.py:refund"], "write @ as %40"),
        (["--checkpoints", "postgres://ann:hunter/two@127.0.0.1/shop", "functions.py:refund"], "write @ as %40"),
        (["--checkpoints", "shop.db", "functions.py"], "--checkpoints goes with a graph"),
    ],
)
def test_what_cannot_be_started_is_refused_by_name(lab, words, problem):
    copy_program(lab, "functions")
    said = lab.agdbg("run", "--no-ui", *words, code=2).stderr
    assert problem in said and "hunter" not in said
    assert not list(lab.folder.glob("shop.*"))


@pytest.mark.stacks
def test_a_file_in_a_package_is_imported_as_part_of_it_and_its_error_is_shown_as_its_own(lab):
    lab.write("", "desk/__init__.py")
    lab.write("LIMIT = 0", "desk/settings.py")
    lab.write("from .settings import LIMIT\n\nshare = 1 / LIMIT", "desk/app.py")
    said = lab.agdbg("run", "--no-ui", "desk/app.py:graph", code=1).stderr
    assert "ZeroDivisionError" in said and said.count("  File ") == 1


@pytest.mark.stacks
@pytest.mark.parametrize("maker", ["langchain", "pydantic_ai", "openai_agents"])
def test_an_agent_takes_turns_and_they_replay(lab, maker):
    provider, client = check_turns(lab, maker)
    asked, file = len(provider.requests), client.source.file
    done = lab.agdbg("run", "--replay", file, "--verify", f"chat.py:{maker}()", env=provider.env)
    assert "no divergence" in done.stderr and "RAN" not in done.stdout and len(provider.requests) == asked
    assert "a later turn" in lab.agdbg("run", "--replay", f"{file}#2", "--verify", f"chat.py:{maker}()", code=2).stderr


@pytest.mark.stacks
def test_an_approval_waits_for_the_user_since_no_program_could_answer_it(lab):
    provider = lab.enter_context(Provider(REFUNDING))
    _, client = imported(lab, "chat.py:openai_agents()", "ask", env=provider.env)
    assert client.at("start Refund A7.") == "at event refund"
    assert client.do("send approve", "wait").endswith('returned "Paid."')


@pytest.mark.anyio
async def test_the_screen_starts_it_from_a_form(lab):
    program, _ = imported(lab, "functions.py:refund")
    async with screen(program, (80, 24)) as shown:
        await shown.shows("READY", "S start")
        await shown.press("S")
        await shown.shows('"reason": ""', '"order": null', '"fee": 2')
        await shown.press("ctrl+s")
        await shown.shows('returned ": 8"')


@pytest.mark.anyio
async def test_typing_in_a_nested_form_fills_its_first_text(lab):
    program, _ = imported(lab, "functions.py:ship")
    async with screen(program, (80, 24)) as shown:
        await shown.shows("S start")
        await shown.press("S")
        await shown.shows('"name": ""')
        await shown.press("h", "i")
        await shown.shows('"name": "hi"')
