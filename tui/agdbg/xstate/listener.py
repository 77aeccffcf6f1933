"""The websocket server that Stately's inspector clients connect to."""

import hmac
import http
import logging
import threading
from collections.abc import Callable

from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve

from agdbg.xstate.address import Address
from agdbg.xstate.program import MAX_FRAME_BYTES, Program
from agdbg.xstate.recorder import READ_ONLY, Identity, Recorder
from agent_hook import shield
from agent_hook.capture.scalars import safe_text
from agent_hook.control.waiting import Reply
from agent_hook.errors import Refused
from agent_hook.protocol.commands import Send
from agent_hook.protocol.events import Fault

_PAGE = "This is agdbg, a terminal debugger. See the program with `agdbg attach`. To lose this tab: autoOpen: false\n"


class Listener:
    def __init__(self, address: Address, identity: Identity, on_connect: Callable[[Recorder], None]) -> None:
        self._address = address
        self._identity = identity
        self._on_connect = on_connect
        self._recorder: Recorder | None = None
        self._programs: list[Program] = []
        self._changed = threading.Condition()
        server = serve(
            self._serve_program,
            sock=address.socket,
            process_request=self._authorize,
            compression=None,
            ping_interval=None,  # A program that is busy, or stopped in a JavaScript debugger, is still there.
            close_timeout=0.2,
            max_size=MAX_FRAME_BYTES,
            server_header=None,
            logger=logging.Logger("agdbg", logging.CRITICAL + 1),
        )
        threading.Thread(target=server.serve_forever, name="agdbg-listener", daemon=True).start()

    def announce(self) -> Recorder:
        """From now on it is a live process. Until then there is no recording, and nothing in `agdbg ps`."""
        with self._changed:
            if self._recorder is None:
                recorder = self._recorder = Recorder(self._identity, self._send)
                shield.on_fault = lambda message: recorder.write(Fault(message=safe_text(message)))
            return self._recorder

    def _authorize(self, connection: ServerConnection, request: Request) -> Response | None:
        if "Origin" in request.headers:
            return connection.respond(http.HTTPStatus.FORBIDDEN, "Web pages may not connect.\n")
        offered = request.path.partition("?")[0].rstrip("/").encode(errors="replace")
        if not hmac.compare_digest(offered, self._address.path.encode()):
            return connection.respond(http.HTTPStatus.NOT_FOUND, "The path is missing or wrong.\n")
        if "Upgrade" not in request.headers:  # The SDK opens this address in a browser.
            return connection.respond(http.HTTPStatus.OK, _PAGE)
        return None

    @shield.shielded
    def _serve_program(self, connection: ServerConnection) -> None:
        with self._changed:
            recorder = self.announce()
            program = Program(connection, recorder)
            self._programs.append(program)
        try:
            self._on_connect(recorder)
            program.follow()
        finally:
            with self._changed:
                self._programs.remove(program)
                recorder.offer_send(any(each.takes_events for each in self._programs))
                self._changed.notify_all()

    def _send(self, command: Send, reply: Reply) -> None:
        programs = list(self._programs)
        if not any(program.takes_events for program in programs):
            raise Refused(READ_ONLY if programs else "no program is connected")
        meant = [(program, actor) for program in programs for actor in program.addressees(command)]
        if len(meant) != 1:
            names = ", ".join(actor.name for _, actor in meant)
            raise Refused(f"that could be for any of {names}; `select` an idle one" if meant else "no machine is there")
        program, actor = meant[0]
        program.offer(actor, command, reply)

    def hang_up(self) -> None:
        for program in list(self._programs):
            program.connection.close()

    def finish(self) -> None:
        """Waits for the last frames of those still connected, and ends the recording."""
        with self._changed:
            self._changed.wait_for(lambda: not self._programs)
            if self._recorder is not None:
                self._recorder.close()
