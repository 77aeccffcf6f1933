from agent_actions import FileUDFResult, udf_tool
from agent_actions.config.types import Granularity
from agent_actions.errors import NetworkError
from agent_actions.llm.providers.agac.client import AgacClient

call_json = AgacClient.call_json


def answer_unless_busy(api_key, config, prompt, context, schema):
    """The package's offline model, with an outage."""
    print("asked:", prompt)
    if prompt.startswith("Answer") and "busy" in prompt:
        raise NetworkError("the line is busy")
    return call_json(api_key, config, prompt, context, schema)


AgacClient.call_json = staticmethod(answer_unless_busy)


@udf_tool()
def tidy(data):
    text = data["source"]["text"].strip()
    print("tidied:", text)
    if not text:
        raise ValueError("the ticket is empty")
    return {"text": text, "is_spam": text.isupper()}


@udf_tool()
def count_words(data):
    return {"words": len(data["clean"]["text"].split())}


@udf_tool()
def split_questions(data):
    return [{"question": f"{part.strip()}?"} for part in data["clean"]["text"].split("?") if part]


@udf_tool(granularity=Granularity.FILE)
def merge_answers(data):
    return FileUDFResult(outputs=[{"source_index": list(range(len(data))), "data": {"answers": len(data)}}])


@udf_tool()
def count_staged_words(data):
    return {"words": len(data["source"]["text"].split())}


@udf_tool()
def return_nothing(data):
    return []
