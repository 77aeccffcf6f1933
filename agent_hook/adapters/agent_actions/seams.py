"""The places in agent-actions that are wrapped."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

from agent_actions.llm.realtime import builder
from agent_actions.processing.invocation.online import OnlineStrategy
from agent_actions.processing.strategies.file_tool import FileToolStrategy
from agent_actions.workflow.coordinator import AgentWorkflow
from agent_actions.workflow.executor import ActionExecutor

from agent_hook.adapters.abilities import patch
from agent_hook.adapters.agent_actions.abilities import ABILITIES
from agent_hook.adapters.agent_actions.record_calls import RecordCall, in_hand
from agent_hook.adapters.agent_actions.workflow_run import ActionStep, WorkflowRun
from agent_hook.engine.position import current_call
from agent_hook.process import log_records, switch
from agent_hook.protocol.records import RECORD_ID
from agent_hook.shield import say, shielded

_NO_REPLAY = (
    "an agent-actions workflow cannot be replayed: it would rewrite its store, and really run its guards and "
    "batch jobs. It was not started. `agdbg open` shows a recording, or the workflow's agent_io folder."
)


def install() -> None:
    _refuse_replays()
    # It turns its loggers up to DEBUG for its own log file, which takes some twenty lines for each record.
    log_records.least_levels["agent_actions"] = logging.WARNING
    if ABILITIES.require(AgentWorkflow, "run", "async_run", without="see its runs"):
        _wrap_runs()
    if ABILITIES.require(ActionExecutor, "execute_action_sync", "execute_action_async", without="see its actions"):
        _wrap_actions()
    if ABILITIES.require(builder, "create_dynamic_agent", without="see its model and tool calls"):
        _wrap_calls()
    if all(
        ABILITIES.require(strategy, "invoke", without="tell which record a call is for", still_holds=True)
        for strategy in (OnlineStrategy, FileToolStrategy)
    ):
        _wrap_records()


def _refuse_replays() -> None:
    @patch(AgentWorkflow, "__init__")  # Not later: this is where `--fresh` empties the store.
    def _(original: Any) -> Any:
        def init(self: Any, *args: Any, **kwargs: Any) -> None:
            session = switch.session()
            if session is not None and session.answers is not None:
                say(_NO_REPLAY)
                raise SystemExit(2)
            original(self, *args, **kwargs)

        return init


@shielded
def _new_run(workflow: Any) -> WorkflowRun | None:
    session = switch.session()
    return WorkflowRun(session, workflow) if session else None


def _wrap_runs() -> None:
    @patch(AgentWorkflow, "run")
    def _(original: Any) -> Any:
        def run(self: Any, *args: Any, **kwargs: Any) -> Any:
            if (record := _new_run(self)) is None:
                return original(self, *args, **kwargs)
            with record:
                outcome = original(self, *args, **kwargs)
                record.hold(record.conclude(outcome))
            return outcome

        return run

    @patch(AgentWorkflow, "async_run")
    def _(original: Any) -> Any:
        async def async_run(self: Any, *args: Any, **kwargs: Any) -> Any:
            if (record := _new_run(self)) is None:
                return await original(self, *args, **kwargs)
            with record:
                outcome = await original(self, *args, **kwargs)
                await record.hold_async(record.conclude(outcome))
            return outcome

        return async_run


@shielded
def _new_step(action: str) -> ActionStep | None:
    run = current_call.get()
    return run.step(action) if isinstance(run, WorkflowRun) else None


def _wrap_actions() -> None:
    @patch(ActionExecutor, "execute_action_sync")
    def _(original: Any) -> Any:
        def execute(self: Any, action_name: str, *args: Any, **kwargs: Any) -> Any:
            if (step := _new_step(action_name)) is None:
                return original(self, action_name, *args, **kwargs)
            with step:
                step.hold("before")
                outcome = original(self, action_name, *args, **kwargs)
                step.hold(step.conclude(outcome))
            return outcome

        return execute

    @patch(ActionExecutor, "execute_action_async")
    def _(original: Any) -> Any:
        async def execute(self: Any, action_name: str, *args: Any, **kwargs: Any) -> Any:
            if (step := _new_step(action_name)) is None:
                return await original(self, action_name, *args, **kwargs)
            with step:
                await step.hold_async("before")
                outcome = await original(self, action_name, *args, **kwargs)
                await step.hold_async(step.conclude(outcome))
            return outcome

        return execute


@shielded
def _new_call(config: dict[str, Any], data: Any, prompt: str) -> RecordCall | None:
    session = switch.session()
    asks_a_person = config.get("model_vendor") == "hitl"
    return RecordCall(session, config, data, prompt) if session and not asks_a_person else None


def _wrap_calls() -> None:
    @patch(builder, "create_dynamic_agent")
    def _(original: Any) -> Any:
        def create(
            agent_config: Any, context_data_str: Any, formatted_prompt: Any = None, *args: Any, **kw: Any
        ) -> Any:
            def send(data: Any, prompt: str) -> Any:
                return original(agent_config, data, prompt, *args, **kw)

            if (call := _new_call(agent_config, context_data_str, formatted_prompt)) is None:
                return send(context_data_str, formatted_prompt)
            return call.make(send, formatted_prompt)

        return create


@shielded
def _ids_of(work: Any) -> Any:
    return [record.get(RECORD_ID) for record in work] if isinstance(work, list) else work.source_guid


@contextlib.contextmanager
def _working_on(work: Any) -> Iterator[None]:
    token = in_hand.set(_ids_of(work))
    try:
        yield
    finally:
        in_hand.reset(token)


def _wrap_records() -> None:
    def naming_records(original: Any) -> Any:
        def invoke(self: Any, *args: Any, **kwargs: Any) -> Any:
            with _working_on(args[0] if args else kwargs.get("task", kwargs.get("records"))):
                return original(self, *args, **kwargs)

        return invoke

    for strategy in (OnlineStrategy, FileToolStrategy):
        patch(strategy, "invoke")(naming_records)
