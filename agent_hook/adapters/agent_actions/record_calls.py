"""A model or tool call that an action makes for a record, or for all the records of a file."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from agent_actions import FileUDFResult
from agent_actions.llm.providers.usage_tracker import get_last_usage
from agent_actions.llm.realtime import builder
from agent_actions.processing.invocation.online import OnlineStrategy
from agent_actions.processing.strategies.file_tool import FileToolStrategy
from agent_actions.utils.udf_management.registry import UDF_REGISTRY

from agent_hook import kit
from agent_hook.adapters.agent_actions.adapter import adapter
from agent_hook.kit.records import RECORD_ID
from agent_hook.kit.values import safe_text

_in_hand: ContextVar[str | list[str] | None] = ContextVar("agdbg_records", default=None)
"""The id of the record that is being worked on, or those of a whole file."""


@adapter.wrap(builder.__name__, "create_dynamic_agent")
def _describe(
    agent_config: dict[str, Any], context_data_str: Any, formatted_prompt: str | None = None, *_: Any, **__: Any
) -> kit.Spec | None:
    vendor, name, records = agent_config.get("model_vendor"), str(agent_config.get("model_name")), _in_hand.get()
    if vendor == "hitl":  # It asks a person.
        return None
    editable = (
        {"data": context_data_str} if vendor == "tool" else {"prompt": formatted_prompt, "data": context_data_str}
    )

    def check(edited: dict[str, Any]) -> None:
        if edited.keys() != {*editable, RECORD_ID} or edited[RECORD_ID] != records:
            raise kit.Refused(f"only {' and '.join(f'args.{each}' for each in editable)} can change")

    return (kit.Tool if vendor == "tool" else kit.Model)(
        name,
        editable | {RECORD_ID: records},
        function=UDF_REGISTRY.get(name.lower(), {}).get("function") if vendor == "tool" else None,
        check=check,
        args_warning=None if vendor == "tool" else "the store keeps the prompt as it was compiled, without this edit",
        apply=lambda args: {"context_data_str": args["data"], "formatted_prompt": args.get("prompt", formatted_prompt)},
        result=_OF_A_FILE if isinstance(records, list) else None,
        usage=_usage_reader(name),
    )


# Neither capture nor an edit looks inside a library's object, so a file tool's result is shown as a dict.
_OF_A_FILE = kit.Codec(
    dump=lambda result: {"outputs": result.outputs} if isinstance(result, FileUDFResult) else result,
    load=lambda shown: FileUDFResult(shown["outputs"]) if isinstance(shown, dict) and "outputs" in shown else shown,
)


def _usage_reader(model: str) -> Callable[[object], kit.Usage | None]:
    """The framework keeps only the latest usage, which is still that of an earlier call if this one reported none."""
    latest = get_last_usage()

    def read(_: object) -> kit.Usage | None:
        nonlocal latest
        earlier, latest = latest, get_last_usage()
        if latest is earlier or not isinstance(latest, dict):
            return None
        tokens_in, tokens_out = latest.get("input_tokens"), latest.get("output_tokens")
        return kit.Usage(input_tokens=tokens_in, output_tokens=tokens_out, model=safe_text(model))

    return read


@kit.shielded
def _ids_of(work: Any) -> Any:
    return [record.get(RECORD_ID) for record in work] if isinstance(work, list) else work.source_guid


def _naming_records(original: Callable[..., object]) -> Callable[..., object]:
    def invoke(self: object, *args: Any, **kwargs: Any) -> object:
        token = _in_hand.set(_ids_of(args[0] if args else kwargs.get("task", kwargs.get("records"))))
        try:
            return original(self, *args, **kwargs)
        finally:
            _in_hand.reset(token)

    return invoke


for _strategy in (OnlineStrategy, FileToolStrategy):
    adapter.patch(_strategy, "invoke", without="tell which record a call is for", still_holds=True)(_naming_records)
