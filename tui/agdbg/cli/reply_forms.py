"""How `agdbg exec` prints: for a person, for a program, or for a coding agent."""

from agdbg.cli.output import print_error, print_json, print_line, print_plain
from agdbg.console.registry import Reply
from agdbg.text import units
from agdbg.text.marked import DATA_NOTICE, MOST_BYTES, fitting, marked


class AsText:
    def reply(self, line: str, reply: Reply) -> None:
        for each in reply.lines:
            print_line(each)

    def refusal(self, line: str, problem: str) -> None:
        self.error(problem)

    def error(self, problem: str) -> None:
        print_error(problem)


class AsJson(AsText):
    def reply(self, line: str, reply: Reply) -> None:
        text = "\n".join(each.plain for each in reply.lines)
        print_json({"command": line, "ok": True, "text": text, "data": reply.data})

    def refusal(self, line: str, problem: str) -> None:
        print_json({"command": line, "ok": False, "text": problem, "data": None})
        super().refusal(line, problem)


class AsData(AsText):
    def __init__(self, commands: int, from_line: int) -> None:
        self._commands_left = commands
        self._skipped = from_line - 1
        self._room = MOST_BYTES
        print_plain(DATA_NOTICE)

    def reply(self, line: str, reply: Reply) -> None:
        """Each command leaves room for those after it."""
        data = marked(each.plain for each in reply.lines)[self._skipped :]
        shown = fitting(data, self._room // self._commands_left)
        self._room -= len("\n".join(shown).encode())
        self._commands_left -= 1
        print_plain("\n".join([f"> {line}", *shown]))
        if left := len(data) - len(shown):
            how = f"run that command again, with --from-line {self._skipped + len(shown) + 1}"
            print_plain(f"Cut: {units.plural(left, 'more line')}. To read on, {how}.")

    def refusal(self, line: str, problem: str) -> None:
        self.error(problem, f"stopped at `{line}`")

    def error(self, problem: str, heading: str = "stopped") -> None:
        print_error("\n".join([f"{heading}:", *fitting(marked(problem.split("\n")), MOST_BYTES // 2)]))
