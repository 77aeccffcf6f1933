"""Names the framework, and the versions of it that the adapter is tested with."""

import logging

from agent_hook import kit
from agent_hook.kit.records import limit_log

adapter = kit.Adapter("agent-actions", distribution="agent-actions", tested=">=2,<3")

# The framework turns its loggers up to DEBUG for its own log file, which takes some twenty lines for each record.
limit_log("agent_actions", logging.WARNING)
