import contextlib

import msgspec
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agdbg.console.registry import COMMANDS, completions
from agent_hook.errors import Refused
from tests.programs import SHOP, WITH_APPROVAL

WORDS = st.sampled_from(
    [
        *("args", "state", "result", "all", "tool", "if", "APPROVE", "REJECT", "refund", "1", "7", "-1", "9" * 30, "²"),
        *".[]{}\"'(*#= ", "state.user", "args.amount", '{"a": 1}', "null", "NaN", "\0", "\x1b[2J", "[/x]", "é",
    ]
)  # fmt: skip
# These would wait, open an editor, or let the program end.
_LEAVING = {"wait", "edit", "continue", "step", "next", "finish", "into", "abort", "detach", "return", "raise", "call"}
_LEAVING |= {"restart", "fork"}


def test_any_console_line_is_carried_out_or_refused_on_a_recording_and_at_a_hold(lab):
    program, live = lab.debug([SHOP, WITH_APPROVAL], "tool find_order")
    recorded = lab.open(live.source.file)

    @settings(max_examples=600, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(sorted(COMMANDS)), st.lists(WORDS, max_size=4), st.sampled_from(["", " "]))
    def any_line(command, words, separator):
        line = f"{command} {separator.join(words)}"
        for client in (recorded,) if command in _LEAVING else (recorded, live):
            completions(client.debugger, line)
            with contextlib.suppress(Refused):
                msgspec.json.encode(client.reply(line).data, enc_hook=str)

    any_line()
    assert live.at() == "before tool find_order" and "goes on" not in program.stderr
