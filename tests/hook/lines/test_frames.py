"""Frames, their variables and their source."""

import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from agdbg.sources.via import RelayedProcess
from agent_hook.engine.flow import follow
from agent_hook.engine.frames import Stack, capture_locals
from agent_hook.engine.listing import listing_of
from agent_hook.engine.python_code import Python
from agent_hook.errors import Refused
from agent_hook.protocol.values import REDACTED
from tests.hook.lines.places import debug_till, go, launch_till, line


def test_an_error_shows_the_innermost_frame_as_it_was_and_no_credential(lab):
    program, client = debug_till(lab, "broken", "error")
    assert client.debugger.hold.values["locals"] == {"total": 100, "people": 0}
    assert client.data("py total // 4") == 25
    assert "share has already ended" in client.refusal("set locals.people 2")
    client.do("up")
    assert client.data("locals")["api_key"] == client.data("py api_key") == REDACTED
    assert client.data("py [api_key[3:].upper(), len(api_key)]") == [REDACTED, 28]
    assert f'api_key = "{REDACTED}"' in client.do("list")
    assert "ZeroDivisionError" in client.refusal("py share(1, 0)")
    assert "no event loop runs" in client.refusal("py await share(1, 0)")
    assert "not Python" in client.refusal("py 1 +")
    assert client.do("py n = 3") == "n is kept for `py` at this hold"
    assert client.data("py [n * each for each in prices]") == [180, 120]
    client.do("return 5")
    assert program.finish() == "due 5\ntraced False\n"
    assert "0123456789abcdefghij" not in client.source.file.read_text()


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("password.strip()", REDACTED),
        ("f'{user}:{password.strip()}'", f"ann:{REDACTED}"),
        ("{password.strip(): 1}", {REDACTED: 1}),
        ("password.strip().encode().decode().upper()", REDACTED),
        ("headers['Authorization'].split()[1]", REDACTED),
        ("url.split(':')[2]", f"{REDACTED}@db/shop"),
        ("shop.secret + '!'", f"{REDACTED}!"),
        ("passcode + 0", REDACTED),
        ("[user, 'open', len(password), shop.rate]", ["ann", "open", 13, 2]),
        ("int(password)", None),
    ],
)
def test_py_shows_no_value_that_locals_hides(code, shown):
    def login(user, password, passcode, headers, url, shop):
        return follow(Python(code).run(SimpleNamespace(journal=SimpleNamespace(seq=0)), sys._getframe(), {}))

    shop = Shop()
    shop.secret = "swordfish"
    ack = login("ann", " open sesame\n", 4711, {"Authorization": "Bearer abcd1234"}, "pg://ann:tr0ub4dor@db/shop", shop)
    assert ack.data == {"result": shown} if shown else "ValueError" in ack.message and "sesame" not in ack.message


def test_py_awaits_where_the_loop_is_free(lab):
    program, client = debug_till(lab, "awaited", "tool awaited")
    assert client.data("py n = await asyncio.sleep(0.01, 4); await awaited([n * 25])") == 90
    assert "ZeroDivisionError" in client.refusal("py await asyncio.sleep(0) or 1 / 0")
    assert "was cancelled" in client.refusal("py gone = asyncio.Future(); gone.cancel(); await gone")
    assert go(client, "into") == "awaited"
    assert "`finish`" in client.refusal("py await asyncio.sleep(0)")
    assert go(client, "finish") == "after tool awaited"
    client.do("py DISCOUNT = await asyncio.sleep(0, 50)", "retry", "wait", "detach")
    assert program.finish().startswith("due 50")


def test_list_shows_the_tool_that_is_about_to_run_and_only_what_the_program_has_loaded(lab):
    (lab.folder / "unused.py").write_text("def lonely(): pass\n")
    program, client = debug_till(lab, "plain", "tool plain")
    assert "`into` enters its code" in client.do("wait")
    here = client.do("list")
    assert "about to run" in here and "# plain end" in here and "# awaited" not in here
    assert client.data("list discounted")["lines"]["11"] == "def discounted(price):"
    assert client.do("list till.discounted") == client.do("list till.py:11-13")
    assert list(client.data("list 3-4")["lines"]) == ["3", "4"]
    assert "# cut" in client.do(f"list {line('cut')}")
    assert f'api_key = "{REDACTED}"' in client.do("list broken")
    assert "# main" in client.do("list till.py")
    for name in ("unused.py", str(lab.folder / "unused.py"), "lonely", os.__file__, "asyncio/tasks.py"):
        assert "has loaded no file or function" in client.refusal(f"list {name}")
    assert "no range" in client.refusal("list 9-2")
    client.do("up")
    assert "▶ print(" in client.do("list")
    (lab.folder / "till.py").write_text("def discounted(): pass\n")
    assert "has changed on disk" in client.do("list discounted") and "# cut" in client.do("list discounted")
    assert "after tool plain(prices=[60, 40]) → 90 at" in client.do("finish", "wait")
    client.do("detach")
    program.finish()


def test_exec_goes_in_and_shows_the_running_code_of_a_changed_file(lab):
    program, client = debug_till(lab, "plain", "tool plain")
    assert client.data("print locals.kind") == "plain"
    file = lab.folder / "till.py"
    file.write_text(file.read_text().replace("DISCOUNT // 100", "DISCOUNT // 50"))
    commands = [f"break line {line('cut')}", "into", "wait", "continue", "wait", "list"]
    shown = lab.agdbg("exec", *(word for each in commands for word in ("-c", each))).stdout
    assert f"in discounted at {line('cut')} (breakpoint 2)" in shown
    assert "till.py has changed on disk" in shown and "▶     cut = price * DISCOUNT // 100" in shown

    client.do("select", "reload", "break tool plain after", "py DISCOUNT = 20")
    assert go(client, "continue") == "after tool plain"
    assert go(client, "retry") == "cut"
    assert "DISCOUNT // 50" in client.do("list") and client.data("list")["notice"] is None
    client.do("detach")
    assert program.finish().startswith("due 60\n")


def test_the_source_comes_through_a_relay_and_ctrl_c_ends_a_line_hold(lab):
    program = launch_till(lab, "awaited", f"line {line('awaited due')}")
    program.printed("To attach")
    client = lab._client(RelayedProcess(f"env PATH={Path(sys.executable).parent}", None, as_screen=True), True)
    assert go(client) == "awaited due" and "other tasks wait" in client.debugger.hold.warning
    (lab.folder / "till.py").unlink()
    assert "▶     due = discounted(total)" in client.do("list")
    os.kill(program.pid, signal.SIGINT)
    assert "due" not in program.finish(-signal.SIGINT)


def test_a_key_of_many_lines_keeps_the_numbers_of_those_after_it(tmp_path):
    file = tmp_path / "keys.py"
    key = "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n" * 3 + "-----END PRIVATE KEY-----"
    file.write_text(f'PEM = """{key}"""\npassword = "hunter2hunter2"\nlast = 1\n')
    listing = listing_of(compile(file.read_text(), str(file), "exec"))
    assert "MIIE" not in "".join(listing.lines) and not listing.has_changed
    assert listing.lines[5:] == [f'password = "{REDACTED}"', "last = 1"]


def test_text_that_is_not_the_running_code_says_so(tmp_path):
    file = tmp_path / "gone.py"
    code = compile("x = 1\n", str(file), "exec")
    with pytest.raises(Refused, match="cannot be read"):
        listing_of(code)
    file.write_text("x = 2\n")
    assert listing_of(code).is_other_code


class Shop:
    def __init__(self):
        self.rate, self.output = 2, sys.stderr

    def sell(self, count):
        stack = Stack.of_frames([sys._getframe()])
        assert capture_locals(stack.frame)["self"]["rate"] == 2
        stack.edit(("locals", "self", "rate"), 3)
        stack.edit(("locals", "count"), 5)
        with pytest.raises(Refused, match="count"):
            stack.edit(("locals", "cuont"), 5)
        return self.rate * count


def test_an_object_with_a_resource_is_opened_and_edited_in_place():
    assert Shop().sell(1) == 15
