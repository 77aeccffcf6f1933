"""Which rows only carry the work of others: middleware, wrappers, and the log lines of HTTP clients."""

import functools
import re

from agent_hook.protocol.events import Log

_MIDDLEWARE = re.compile(
    r"Middleware\b|_middleware\b|\.(before|after)_(agent|model)$|(^|\.)(pre|post)_model_hook$"
    r"|^(Runnable[A-Z]|Channel(Write|Read)|__start__$|UserPromptNode$)"
)
_WRAPPER = re.compile(r"(^|\.)(model|tools|call_llm|call_model|model_request|call_tools|(ModelRequest|CallTools)Node)$")
_HTTP_LOGGER = re.compile(
    r"(httpx|httpcore|urllib3|requests|aiohttp|hpack|botocore|LiteLLM)\d*(\.|$)|.*\._base_client$"
)
_FAILED_REQUEST = re.compile(r'HTTP/[\d.]+"? [45]\d\d\b')


@functools.lru_cache(maxsize=4096)
def is_wrapper(name: str) -> bool:
    """Whether a step of this name says no more than that a model or a tool is called in it."""
    return _WRAPPER.search(name) is not None


@functools.lru_cache(maxsize=4096)
def is_plumbing(name: str) -> bool:
    """Of a step or a function."""
    return is_wrapper(name) or _MIDDLEWARE.search(name) is not None


def is_routine(log: Log, *, in_model_call: bool) -> bool:
    is_harmless = log.level in ("DEBUG", "INFO") and log.error is None and not _FAILED_REQUEST.search(log.message)
    return is_harmless and (in_model_call or _HTTP_LOGGER.match(log.logger) is not None)
