"""`logs/events.json`, the log of the latest run: its times, tokens, warnings and outcome."""

import collections
import json
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from agdbg.sources.foreign.agent_actions.problems import Problems
from agent_hook.protocol.events import Usage

LOG = "logs/events.json"
_MESSAGES_OF_2_0 = """
    ActionCached ActionComplete ActionFailed ActionSkip ActionStart BatchComplete BatchDataProcessingComplete
    BatchError BatchPassthrough BatchProcessingComplete BatchProcessingProgress BatchProcessingStarted
    BatchResultsProcessed BatchStatus BatchStatusCheckFailed BatchSubmissionFailed BatchSubmitted CLIArgumentParsing
    CLIInitComplete CLIInitStart CacheHit CacheInvalidation CacheLoad CacheMiss CacheUpdate ConfigLoad
    ConfigLoadStart ContextDependencyInferred ContextFieldNotFound ContextFieldSkipped ContextNamespaceLoaded
    ContextScopeApplied DataLoadingError DataParsingError DataValidationFailed DataValidationPassed
    DataValidationStarted Debug EnricherExecuted EnrichmentPipelineComplete EnrichmentPipelineStarted
    ExhaustedRecord FileWriteComplete FileWriteFailed FileWriteStarted GuardEvaluationError GuardEvaluationTimeout
    LLMError LLMJSONParseError LLMRequest LLMResponse Log LogFileCapReached ProjectDirectoryCreated
    ProjectInitializationStart ProjectInitialized ProjectValidation RateLimit RecordEmptyOutput RecordFiltered
    RecordProcessingStarted RecordTransformed ResultCollected ResultCollectionComplete ResultCollectionStarted
    RetryExhausted SchemaConstructionComplete SchemaConstructionStarted SchemaLoaded SchemaLoadingStarted
    SourceDataSaved SourceDataSaving StepComplete StepStart System TemplateRenderingFailed UDFDiscoveryComplete
    UDFDiscoveryStart ValidationComplete ValidationError ValidationStart ValidationWarning WorkflowComplete
    WorkflowFailed WorkflowInitializationStart WorkflowServicesInitializationStart WorkflowStart
"""
_KNOWN = {f"{name}Event" for name in _MESSAGES_OF_2_0.split()}
_Tokens = Annotated[int, msgspec.Meta(ge=0, le=2**40)]
_LEVELS = {"warn": "WARNING", "error": "ERROR"}


class _Meta(Struct):
    timestamp: datetime
    action_name: str | None = None


class _Data(Struct):
    action_name: str | None = None
    source_guid: str | None = None
    guard_condition: str | None = None
    error_type: str | None = None
    error_message: str | None = None
    skip_reason: str | None = None
    actions_failed: int | None = None
    prompt_tokens: _Tokens | None = None
    completion_tokens: _Tokens | None = None


class _Message(Struct):
    event_type: str
    level: str = ""
    message: str = ""
    diagnostic: bool = False
    meta: Any = None
    data: Any = None


@dataclass
class Span:
    start: float
    end: float
    usages: list[Usage] = field(default_factory=list)


@dataclass
class ActionLog(Span):
    records: dict[str, Span] = field(default_factory=dict)
    in_hand: Span | None = None
    remarks: list[tuple[str, str]] = field(default_factory=list)
    """The level and text of each warning and error."""
    status: str | None = None
    reason: str | None = None


class RunLog:
    def __init__(self, path: Path, problems: Problems) -> None:
        self.span: Span | None = None
        self.status: str | None = None
        self.error: tuple[str, str] | None = None
        self.actions: dict[str, ActionLog] = {}
        self.guards: dict[str, str] = {}
        self.remarks: list[tuple[str, str]] = []
        self.unknown: collections.Counter[str] = collections.Counter()
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as lines:
                for number, line in enumerate(lines, 1):
                    self._read_line(number, line, problems)
        except OSError as error:
            problems.note(f"{LOG} cannot be read, so times and tokens are unknown: {error.strerror}")

    def _read_line(self, number: int, line: str, problems: Problems) -> None:
        try:
            if line.strip():
                self._read(msgspec.convert(json.loads(line), _Message))
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            is_being_written = isinstance(error, json.JSONDecodeError) and not line.endswith("\n") and number > 1
            if not is_being_written:
                cause = error.msg if isinstance(error, json.JSONDecodeError) else error
                problems.note(f"line {number} of {LOG} cannot be read: {cause}", kind=LOG)

    def _read(self, message: _Message) -> None:
        if message.event_type not in _KNOWN:
            self.unknown[message.event_type] += 1
            return
        meta, kind = msgspec.convert(message.meta, _Meta), message.event_type
        # What a plain log line has in `data` is up to whoever wrote it.
        data = (
            _Data() if kind in ("LogEvent", "DebugEvent", "SystemEvent") else msgspec.convert(message.data or {}, _Data)
        )
        now, name = meta.timestamp.timestamp(), meta.action_name or data.action_name
        if kind == "WorkflowStartEvent" or self.span is None:
            self.span, self.status, self.error, self.actions = Span(now, now), None, None, {}
        if self.status is not None:  # Other commands append to the log of the last run.
            return
        self.span.end = now
        if kind == "WorkflowCompleteEvent":
            self.status = "failed" if data.actions_failed else "success"
        elif kind == "WorkflowFailedEvent":
            self.status, self.error = "failed", (data.error_type or "Error", data.error_message or "")
        action = self.actions.setdefault(name, ActionLog(now, now)) if name else None
        if message.level in _LEVELS and not message.diagnostic:
            (action or self).remarks.append((_LEVELS[message.level], message.message))
        if name and data.guard_condition:
            self.guards[name] = data.guard_condition
        if action is not None:
            _follow_action(action, kind, data, now)


def _follow_action(action: ActionLog, kind: str, data: _Data, now: float) -> None:
    """An action takes its records one at a time, and only the first message about each names it."""
    action.end = now
    if action.in_hand is not None:
        action.in_hand.end = now
    match kind:
        case "RecordProcessingStartedEvent":
            action.in_hand = action.records[data.source_guid or ""] = Span(now, now)
        case "RecordTransformedEvent" | "BatchDataProcessingCompleteEvent" | "LogFileCapReachedEvent":
            action.in_hand = None
        case "LLMResponseEvent" if data.prompt_tokens or data.completion_tokens:
            usage = Usage(input_tokens=data.prompt_tokens, output_tokens=data.completion_tokens)
            (action.in_hand or action).usages.append(usage)
        case "ActionCompleteEvent":
            action.status = "completed"
        case "ActionSkipEvent":
            action.status, action.reason = "skipped", data.skip_reason
        case "ActionFailedEvent":
            action.status, action.reason = "failed", data.error_message
