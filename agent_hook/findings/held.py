"""Lets the detectors see the whole prompt where the provider holds its earlier part."""

from agent_hook.findings.observed import CallView, Recent, RunView
from agent_hook.protocol.held import continued, link_of, links_to, loses_instructions


class HeldConversations:
    """One for all runs, since a conversation may go on in another."""

    def __init__(self) -> None:
        self._replies = Recent()

    def remember(self, call: CallView) -> None:
        for link in links_to(call.args, call.result):
            self._replies.put(link, (call.seq, call.args, call.result))

    def make_whole(self, call: CallView, run: RunView | None = None) -> None:
        """With `run`, it also reports instructions that got lost."""
        if (link := link_of(call.args)) is None or (found := self._replies.get(link)) is None:
            return
        seq, earlier, reply = found
        call.args = continued(earlier, reply, call.args)
        if run is not None and loses_instructions(earlier, call.args):
            text = f"the instructions of call {seq} are gone: the provider keeps the messages, but not `instructions`"
            run.report("history-rewrite", "note", text, seq, call.seq)
