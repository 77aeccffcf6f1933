"""A model method that keeps its own history. Four of its calls must be under way at once, unless it is told not to."""

import itertools
import threading

import agent_hook

numbers, together = itertools.count(), threading.Barrier(4)


class Chat:
    def __init__(self):
        self.history = []

    @agent_hook.model
    def ask(self, notes, model="gpt-4o", waits=True):
        if waits:
            together.wait()
        self.history.append("asked")
        notes.append("seen")
        agent_hook.usage(input_tokens=1000, output_tokens=100)
        return f"{model} has {len(self.history)} and {len(notes)}, in wording {next(numbers) % 2}"


chat, notes = Chat(), []
print(chat.ask(notes), chat.history, notes)
