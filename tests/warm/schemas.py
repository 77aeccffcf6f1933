"""The providers' SDKs build a pydantic schema when it is first used. These are the large ones.

Each fork would otherwise spend half a second on them. The small ones stay unbuilt, as they are in a new program.
"""

import functools


@functools.cache
def openai():
    from openai._models import construct_type
    from openai.lib.streaming.responses._events import ResponseCompletedEvent
    from openai.lib.streaming.responses._types import ParsedResponseSnapshot
    from openai.types import responses

    events = ("Completed", "Created", "OutputItemAdded", "OutputItemDone")
    for model in (responses.Response, ParsedResponseSnapshot, ResponseCompletedEvent):
        model.model_rebuild()
    for name in events:
        getattr(responses, f"Response{name}Event").model_rebuild()
    construct_type(value={}, type_=responses.ResponseStreamEvent)
    for model in (responses.Response, ParsedResponseSnapshot):
        model.construct(output=[{}])


@functools.cache
def anthropic():
    from anthropic import types
    from anthropic._models import construct_type

    construct_type(value={}, type_=types.RawMessageStreamEvent)
    for model in (types.Message, types.ParsedMessage):
        model.model_rebuild()
        model.construct(content=[{}])


BUILDERS = {"openai": openai, "anthropic": anthropic}
