"""`retry N` and `pick`: takes samples of a held model call, a few at once, and gives one back as its reply.

The samples are the model calls of a run inside the held call. That run is apart, so nothing in it is held or replayed.
"""

import contextvars
import sys
import threading
from collections.abc import Coroutine
from typing import Any

from agent_hook.capture.walk import capture
from agent_hook.control.mailbox import Mailbox, current_task, deadline_after
from agent_hook.control.waiting import Waiting
from agent_hook.engine import answers, placing, recording, specs, states
from agent_hook.engine.calls import Call
from agent_hook.engine.interventions import CallSite
from agent_hook.engine.samples import Sample, stop_tool, why_unsound
from agent_hook.errors import Refused
from agent_hook.protocol.commands import MOST_SAMPLES, Ack, Pick, TakeSamples
from agent_hook.protocol.values import same
from agent_hook.shield import fails_open

AT_ONCE = 4
_LOOK_AT_HOLD_SECONDS = 0.2


def carry_out(command: TakeSamples | Pick, waiting: Waiting) -> Ack | Coroutine[Any, Any, Ack]:
    site = waiting.site
    if not isinstance(site, CallSite) or site.stop.subject != "model":
        raise Refused("only a model call can be sampled, and this hold is not at one")
    return _pick(site, command.sample, waiting) if isinstance(command, Pick) else _take(site.call, command, waiting)


def _take(call: Call, command: TakeSamples, waiting: Waiting) -> Ack | Coroutine[Any, Any, Ack]:
    models: list[str | None] = [*dict.fromkeys(command.models)] or [None]
    if not 1 <= command.count * len(models) <= MOST_SAMPLES:
        raise Refused(f"one command takes from 1 to {MOST_SAMPLES} samples")
    if problem := why_unsound(call.captured_args):
        raise Refused(f"cannot sample this request: {problem}")
    sampling = _Sampling(call, [model for model in models for _ in range(command.count)], waiting)
    is_awaited = current_task() is not None and not waiting.blocks_loop
    return sampling.take_async() if is_awaited else sampling.take()


def _pick(site: CallSite, sample: int, waiting: Waiting) -> Ack:
    """It is a `return` of that reply, and so is refused, recorded and replayed as one."""
    call = site.call
    if refusal := call.session.gate.require(waiting.hold.id).refusals.get("return"):
        raise Refused(f"cannot pick here: {refusal}")
    if sample not in call.samples:
        raise Refused(f"call {sample} is not a sample of the held call that ended with a reply")
    reply, unmade = call.samples[sample]
    if call.spec.chunks is not None and call.is_streamed:
        call.spec.chunks.split(reply)  # An adapter's failure must come now, and not in the program.
    site.release(waiting, "return", reply, capture(answers.shown(call, reply)), f"sample {sample}")
    ack = Ack(message=f"{call.name} goes on with the reply of sample {sample}", warning=call.warning)
    if unmade:
        ack.warning = (
            f"{call.name} also changes {', '.join(unmade)} when it runs; like `return`, this gives only a reply"
        )
    return ack


class _Sampling:
    def __init__(self, held: Call, models: list[str | None], waiting: Waiting) -> None:
        sampler = held.sampler or getattr(held.spec, "sampler", None)
        if sampler is None:
            raise Refused("this framework's adapter cannot send a request apart from its run; a plain `retry` works")
        self._held, self._waiting = held, waiting
        self._run = run = placing.new_run(held.session, specs.Run("samples", implies_state=False), held, apart=True)
        run.stop_tool, run.where = stop_tool, held.where
        self._left: list[Sample] = []
        for model in reversed(models):
            args = held.args | {"model": model} if model and "model" in held.args else dict(held.args)
            self._left.append(Sample(held, run, model or held.name, args, sampler(args, model)))
        self._workers = min(AT_ONCE, len(models))
        self._state_before = held.run_record.captured_state

    def _next(self) -> Sample | None:
        """Whatever ends the hold also ends the spending."""
        with self._held.session.gate.lock:
            return self._left.pop() if self._left and self._waiting.is_open else None

    @fails_open
    def _keep(self, sample: Sample) -> None:
        if sample.has_reply:
            kept = sample.reply, sample.asking.changes()
            with self._held.session.gate.lock:
                self._held.samples = {**self._held.samples, sample.call.id: kept}

    def take(self) -> Ack:
        """On threads that are left behind if the hold ends, so that a request that hangs cannot keep the program."""
        done = Mailbox[bool]()

        def work() -> None:
            try:
                while sample := self._next():
                    sample.take()
                    self._keep(sample)
            finally:
                done.put(True)

        recording.begin(self._run)
        try:
            for _ in range(busy := self._workers):
                context = contextvars.copy_context()
                threading.Thread(target=context.run, args=[work], name="agdbg-sample", daemon=True).start()
            while busy and self._waiting.is_open:
                busy -= bool(done.get(deadline_after(_LOOK_AT_HOLD_SECONDS)))
        finally:
            recording.end(self._run)
        return self._ack()

    async def take_async(self) -> Ack:
        recording.begin(self._run)
        try:
            # Trio starts tasks only in a nursery, so there the samples come one after another.
            await (self._work() if type(current_task()).__module__.startswith("trio") else self._work_in_tasks())
        finally:
            recording.end(self._run)
        return self._ack()

    async def _work(self) -> None:
        while sample := self._next():
            await sample.take_async()
            self._keep(sample)

    async def _work_in_tasks(self) -> None:
        asyncio = sys.modules["asyncio"]
        busy = {asyncio.create_task(self._work()) for _ in range(self._workers)}
        try:
            while busy and self._waiting.is_open:
                _, busy = await asyncio.wait(busy, timeout=_LOOK_AT_HOLD_SECONDS)
        finally:
            for task in busy:
                task.cancel()

    def _ack(self) -> Ack:
        held, run = self._held, self._held.run_record
        ack = Ack(message=f"the samples are in run {self._run.id}", data={"run": self._run.id})
        if not self._waiting.is_open:
            ack.warning = f"the hold ended first, so {len(self._left)} of the samples were never sent"
        elif held.is_decorated:
            states.snapshot(run, held)
            if not same(self._state_before, run.captured_state):
                ack.warning = f"the state changed meanwhile: {held.name} may write to it each time; `diff` shows how"
        return ack
