"""`start` for a crew or a flow, which take named inputs, and for a lone agent, which takes text."""

from typing import Any

from agent_hook import kit
from agent_hook.adapters.crewai.adapter import adapter
from agent_hook.kit.starting import fields_schema
from agent_hook.kit.values import Json, convert, type_hints


@adapter.starts("crewai:Agent")
def _agent(agent: Any, **_: Any) -> "kit.Startable":
    def run(text: str, thread: kit.Thread) -> Any:
        messages = [*(thread.memory or ()), {"role": "user", "content": text}]
        answer = agent.kickoff(messages).raw
        thread.memory = [*messages, {"role": "assistant", "content": answer}]
        return answer

    return kit.Startable(run)


@adapter.starts("crewai:Crew")
def _crew(crew: Any, **_: Any) -> "kit.Startable":
    schema = fields_schema({name: {} for name in sorted(crew.fetch_inputs())}, {})
    return _with_inputs(lambda inputs: crew.kickoff(inputs).raw, schema | {"additionalProperties": False})


@adapter.starts("crewai.flow.runtime:Flow")
def _flow(flow: Any, **_: Any) -> "kit.Startable":
    types = {name: hint for name, hint in type_hints(type(flow.state)).items() if name != "id"}
    return _with_inputs(flow.kickoff, fields_schema(types, {name: getattr(flow.state, name) for name in types}))


def _with_inputs(kickoff: Any, schema: Json) -> "kit.Startable":
    def read(given: Json) -> Any:
        named = given if isinstance(given, dict) else {next(iter(schema["properties"]), "input"): given}
        return convert(named, schema, ("inputs",))

    return kit.Startable(lambda inputs, _: kickoff(inputs or None), schema=lambda: schema, read=read, has_turns=False)
