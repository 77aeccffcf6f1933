"""One sample: a held model call's request, sent once more and recorded, in which no tool may run.

An adapter only says how to send the request, because the framework's own attempt feeds its callbacks and streams, and
cannot run beside itself.
"""

import inspect
import re
from typing import Any, NoReturn

from agent_hook.capture.walk import capture
from agent_hook.engine import answers, drivers, placing, recording, specs
from agent_hook.engine.calls import ActiveRun, Call
from agent_hook.errors import Refused
from agent_hook.protocol.held import is_held
from agent_hook.protocol.nesting import nearest
from agent_hook.protocol.offered_tools import offered_in, read_tool
from agent_hook.protocol.values import Json

_HOSTED_TOOL = re.compile(
    r"mcp|(web|file|google|x)_?search|web_fetch|url_?context|code_?(interpreter|execution)|image_generation", re.I
)
_HOSTED_TOOL_KEYS = ("mcp_servers", "web_search_options")
_OFF_ITS_LOOP = "it gives a coroutine, which this hold cannot await; sample it at `break model after`"

_READ_LATER = "it returns a stream that is read after it has ended; yield the chunks from it, or take its decorator off"


class StoppedSample(BaseException):
    """Not an `Exception`, so that a tool loop inside the model call does not swallow it and go on."""


def why_unsound(request: Json) -> str | None:
    """Why sending this request once more would do more than get another reply."""
    if is_held(request) and not request.get("previous_response_id"):
        return "the provider keeps this conversation, and would add each sample to it"
    own_tools = (read_tool(tool) for tool in offered_in(request) if _kind_of(tool) not in ("function", "custom"))
    hosted = [name for name, _, schema in own_tools if schema is None and _HOSTED_TOOL.search(name)]
    hosted += [str(_kind_of(tool)) for tool in offered_in(request) if _kind_of(tool) == "mcp"]
    if name := next(iter(hosted + [key for key in _HOSTED_TOOL_KEYS if request.get(key)]), None):
        return f"the provider itself would run the tool {name} in each sample; take it out of the request first"
    return None


def _kind_of(tool: Json) -> Json:
    return tool.get("type") if isinstance(tool, dict) else None


class Sample:
    def __init__(self, held: Call, run: ActiveRun, name: str, args: dict[str, Any], asking: specs.Asking) -> None:
        self._held, codec = held, specs.Codec(dump=self._shown)
        spec = specs.Model(name, args, owner=self, result=codec, is_own_call=held.spec.is_own_call)
        self.call = placing.new_call(spec, run)
        self.call.where = held.where
        self.is_of_a_function = held.is_decorated
        """The program's own code runs in it, and may act on the reply."""
        self.asking = asking
        self.reply: Any = None
        self.has_reply = False
        self.heard: Json = None
        """The latest reply that came over the wire in it."""
        self.open_requests: set[object] = set()
        """Those whose reply is a stream that is still to be read."""
        self._stopped: StoppedSample | None = None

    def take(self) -> None:
        try:
            self._keep(drivers.run(self.call, self._send))
        except BaseException as error:  # It is recorded with the sample, and the others go on.
            recording.end(self.call, error)

    async def take_async(self) -> None:
        try:
            self._keep(await drivers.run_async(self.call, self._send_async))
        except BaseException as error:
            if not (isinstance(error, Exception | SystemExit) or self._stopped):
                raise

    def _send(self) -> Any:
        reply = self.asking.send()
        if inspect.iscoroutine(reply):
            reply.close()
            raise Refused(_OFF_ITS_LOOP)
        if self._held.is_streamed and inspect.isgenerator(reply):
            return list(map(self._noted, reply))
        return self._unpacked(reply)

    async def _send_async(self) -> Any:
        reply = self.asking.send()
        if self._held.is_streamed and inspect.isasyncgen(reply):
            return [self._noted(chunk) async for chunk in reply]
        return self._unpacked(await reply if inspect.isawaitable(reply) else reply)

    def _noted(self, chunk: Any) -> Any:
        recording.stream_of(self.call).add(chunk)
        return chunk

    def _shown(self, reply: Any) -> Any:
        if (stream := self.call.stream) is None:
            return answers.shown(self._held, reply)
        stream.flush()
        whole = stream.whole()  # A provider's own chunks say little until they are put together.
        return whole if isinstance(whole, str) else self.heard or whole

    def _unpacked(self, reply: Any) -> Any:
        if self.open_requests or inspect.isgenerator(reply) or inspect.isasyncgen(reply):
            raise Refused(_READ_LATER)
        if not isinstance(reply, specs.Answer):
            return reply
        self.call.usage = reply.usage
        return reply.result

    def _keep(self, reply: Any) -> None:
        self.reply, self.has_reply = reply, self._stopped is None

    def stop(self, why: str, reply: Json = None) -> NoReturn:
        """It is recorded at once, since the program's code may catch even this."""
        self._stopped = stopped = StoppedSample(why)
        if self.call.frame.ended is None:
            self.call.recorded_result = capture(reply)
            if self.call.usage_inside is not None:
                recording.count_usage(self.call)
            recording.end(self.call, Refused(why))
        raise stopped

    def stop_at_tool(self, name: str, args: Json) -> NoReturn:
        asked = self.heard or {"tool_calls": [{"name": name, "args": args}]}
        self.stop(f"{self.call.name} runs the tool {name} itself, so this sample was stopped just before it", asked)


def sample_around(call: Call | None) -> Sample | None:
    found = nearest(call, lambda each: isinstance(each.owner, Sample))
    return found.owner if found else None


def stop_tool(tool: Call) -> None:
    """Keeps a tool call inside a run of samples from beginning."""
    tool.frame.ended = tool.session.journal.seq  # It has no start, so it must not get an end.
    if sample := sample_around(tool):
        sample.stop_at_tool(tool.name, tool.args)
    raise StoppedSample(f"the tool {tool.name} does not run for a sample")
