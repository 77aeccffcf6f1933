"""The dialects against the SDKs' own types and accumulators, with the hook off."""

import json
import os
import subprocess
from pathlib import Path

from agent_hook.adapters.wire.dialects.routes import dialect_for
from agent_hook.kit.turns import as_text, offered_tools
from tests.provider import Provider, Scripted, answer_at, calls

ROOT = Path(__file__).parents[2]
PATHS = ["/models/m:generateContent", "/model/m/converse", "/api/chat"]
SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}
CALLS_BY_PATH = [
    {"name": "ship", "willContinue": True},
    {"partialArgs": [{"jsonPath": "$.to.city", "stringValue": "Os", "willContinue": True}], "willContinue": True},
    {"partialArgs": [{"jsonPath": "$.to.city", "stringValue": "lo"}, {"jsonPath": "$.kg", "numberValue": 2}]},
]


def test_each_sdk_reads_what_a_dialect_writes_and_the_dialect_reads_its_request(lab):
    script = []
    for path in PATHS:
        given = answer_at(path, calls(("refund", {"amount": 900}), text="Wait."), {"model": "m", "stream": False})
        reply = dialect_for(path).complete(given, "m")
        script += [Scripted(verbatim=reply), Scripted(verbatim=list(dialect_for(path).events(reply, {})))]
    by_path = [{"candidates": [{"content": {"parts": [{"functionCall": call}]}}]} for call in CALLS_BY_PATH]
    provider = lab.enter_context(Provider([*script, Scripted(verbatim=by_path)]))
    command = [ROOT / ".envs/stacks-general/bin/python", Path(__file__).with_name("programs") / "sdk_readings.py"]
    printed = subprocess.check_output(command, env=os.environ | provider.env | {"NO_GCE_CHECK": "true"})
    *readings, (_, aggregated) = json.loads(printed)
    assert readings == [["Wait.", [["refund", {"amount": 900}]]]] * 6

    for path, request in zip(PATHS, provider.requests[:6:2], strict=True):
        assert dialect_for(path).accepts(request)
        assert list(offered_tools(request)) == [("refund", "", SCHEMA)]
        _, asked, answered = dialect_for(path).history(request)
        assert (asked.id, asked.holder[asked.key]) == (answered.id, {"amount": 9})
        assert as_text(answered.content) == '{"paid": 9}'

    assembly = dialect_for(PATHS[0]).assembly({})
    for event in by_path:
        assembly.add(event)
    assert [[each.name, each.holder["args"]] for each in dialect_for(PATHS[0]).requests(assembly.reply)] == aggregated
