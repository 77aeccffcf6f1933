"""`tool-call-in-text`, and replies that act through their text.

`tool-call-in-text`: a reply has no tool call, but its text spells one to an offered tool. A note if the program then
runs that tool.
"""

import re

from agent_hook.findings.observed import CallView, Detector, Finding, RunView, brief
from agent_hook.protocol.conversation import read_tool

_ARGUMENTS = r"""["'](?:arguments|parameters|args|input|action_input|tool_input)["']\s*:"""
# How the chat templates of open models spell a call, each with the tool's name as its group.
_SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        rf"""["'](?:name|function|action)["']\s*:\s*["']([\w.-]+)["']\s*,[^{{}}]{{0,80}}?{_ARGUMENTS}""",
        r"""(?:\{\s*["'](?:tool|tool_name)|<tool_call>\s*\{\s*["']name)["']\s*:\s*["']([\w.-]+)["']""",
        r"(?m)^Action: *([\w.-]+)\s+Action Input:",
        r"<([\w-]+)>\s*(?:<\w+>|\{)",
        # Anywhere but at the reply's end, this is more likely an example.
        r"(?:(?m:^)\[?|\|>\[?)([\w-]+)\((?:\w+=|[{\"')])[^\n]{0,2000}(?:\n```)?\s*\Z",
        rf"""(?s){_ARGUMENTS}\s*\{{.{{0,2000}}?\}}\s*,\s*["']name["']\s*:\s*["']([\w.-]+)["']""",
        r"""<(?:[\w:]*invoke|function|tool_call|tool_use)(?:\s+name)?\s*=\s*["']?([\w.-]+)""",
        r"(?:<tool_call>|<tool_name>|\[TOOL_CALLS\]|<｜tool▁sep｜>|<｜tool▁call▁begin｜>)\s*([\w.-]+)",
        r"\bfunctions\.([\w-]+)(?::\d|\s*<\||\s+json\b)",
        r"(?:\A\s*\[?|<\|python_tag\|>|```tool_code\s+(?:print\()?)(?:default_api\.)?([\w-]+)\((?:\w+=|\))",
    )
]
_ACTION = re.compile(r"```|</[\w-]+>|^Action:|\A\s*\{", re.MULTILINE)


def acts_in_text(reply: str) -> bool:
    """Some agents run a reply's code block or tag, and send the output back as a user's message."""
    return _ACTION.search(reply) is not None


class CallsInText(Detector):
    def __init__(self, run: RunView) -> None:
        super().__init__(run)
        self._episode: Finding | None = None
        self._tool = self._text = ""

    def started(self, call: CallView) -> None:
        finding = self._episode
        if finding is not None and call.kind == "tool" and call.name == self._tool and finding.severity != "note":
            finding.severity = "note"
            self.run.extend(finding, f"{self._text}; the program ran it from there", call.seq)

    def ended(self, call: CallView) -> None:
        if call.kind != "model" or call.status != "ok" or not call.request.tools or call.reply.of_kind("call"):
            return
        offered = {read_tool(each)[0] for each in call.request.tools}
        spelled = (found for spelling in _SPELLINGS for found in spelling.finditer(call.reply.text))
        if (found := next((each for each in spelled if each[1].removeprefix("functions.") in offered), None)) is None:
            return
        self._tool = found[1].removeprefix("functions.")
        if self._episode is None or self._episode.severity == "note":
            excerpt = brief(call.reply.text[max(0, found.start() - 16) :])
            self._text = f"the reply's text holds a call to the offered tool {self._tool}: {excerpt}"
        if self._episode is None:
            self._episode = self.run.report("tool-call-in-text", "warning", self._text, call.seq)
        else:
            self._episode.severity = "warning"
            self.run.extend(self._episode, self._text, call.seq)
