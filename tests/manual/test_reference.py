"""The manual's tables and links agree with the product and with each other."""

import os
import re
from pathlib import Path

import pytest
from packaging.version import Version

import agent_hook
from agdbg.cli.main import cli
from agdbg.console.registry import COMMANDS
from agdbg.model.lint import SEVERITIES
from agdbg.ui.keys import KEYS
from agent_hook.control.expressions import FUNCTION_NAMES, NAMES
from agent_hook.findings.codes import ADVICE
from tests.manual.pages import PAGES, ROOT, blocks, page, prose, rows, sections


def links(name):
    """The file and the anchor of each link into the repository."""
    found = re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", prose(page(name)))
    return [(os.path.normpath(Path(name).parent / path) if path else name, anchor) for path, anchor in found]


def test_the_reference_names_everything():
    console = page("docs/console.md")
    assert [each.usage for each in COMMANDS.values() if f"| `{each.usage}` |" not in console] == []
    assert [name for name in (*NAMES, *FUNCTION_NAMES) if not re.search(rf"`{name}[`(]", console)] == []
    assert [
        word for key in KEYS for word in (key.name, *key.presses) if f"`{word}`" not in page("docs/screen.md")
    ] == []
    assert [name for name in agent_hook.__all__ if name.lower() not in page("docs/hook.md").lower()] == []
    for name, command in ((name, command) for name, command in cli.commands.items() if not command.hidden):
        listed = "".join(
            line for line in page("docs/command-line.md").splitlines() if line.startswith(f"| `agdbg {name} ")
        )
        assert listed and all(
            option.opts[-1] in listed
            for option in command.params
            if option.opts[-1].startswith("-") and option.name != "commands"
        ), name


def test_ci_runs_the_readmes_test_command():
    (command,) = [block for block in blocks(page("README.md"), "sh") if "bin/pytest" in block]
    assert command in page(".ci/run")


def test_the_reference_names_nothing_that_is_gone():
    tables = re.findall(r"^\| Command \| Does \|\n((?:\|.*\n)+)", page("docs/console.md"), re.MULTILINE)
    assert rows("".join(tables)).keys() == {each.usage for each in COMMANDS.values()}
    for usage in (each for each in rows(page("docs/command-line.md")) if each.startswith("agdbg ")):
        options = {name for option in cli.commands[usage.split()[1]].params for name in option.opts}
        assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", usage)) <= {*options, "--help"}, usage


def test_the_tables_of_codes_are_the_products():
    assert rows(sections("docs/findings.md")["findings"]).keys() == ADVICE.keys()
    assert {code: cells[0] for code, cells in rows(sections("docs/machines.md")["lint"]).items()} == SEVERITIES


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    assert [path for path, _ in links(name) if not (ROOT / path).exists()] == []
    assert [f"{path}#{anchor}" for path, anchor in links(name) if anchor and anchor not in sections(path)] == []


def test_every_page_is_in_the_readmes_table_or_in_that_of_its_folder():
    def is_listed(name):
        index = "README.md" if Path(name).parent.name == "docs" else f"{Path(name).parent}.md"
        table = "".join(line for line in page(index).splitlines() if line.startswith("|") or index != "README.md")
        return f"]({os.path.relpath(name, Path(index).parent)})" in table

    assert [name for name in PAGES[1:] if not is_listed(name)] == []


def pinned(*patterns):
    return {pin for pattern in patterns for path in ROOT.glob(pattern) for pin in path.read_text().split()}


def test_the_clients_table_gives_the_version_of_each_http_client_that_ci_runs():
    sources = "".join(path.read_text() for path in ROOT.glob("agent_hook/adapters/wire/transports/*.py"))
    clients = set(re.findall(r'adapter_for\("(.+?)"', sources)) - {"urllib", "http.client"}
    versions = dict(pin.split("==") for pin in pinned(".ci/constraints.txt") if pin.count("==") == 1)
    [versions["grpc"]] = [pin.partition("==")[2] for pin in pinned(".ci/envs/stacks-crews.txt") if "grpcio==" in pin]
    rows = re.findall(r"^\| (.+?) \| .+ \| (.+?) \|$", page("docs/frameworks/clients.md"), re.MULTILINE)
    said = {pair for names, tested in rows for pair in zip(names.split(", "), tested.split(", "), strict=False)}
    assert clients and {(name, versions[name]) for name in clients} <= said


def test_the_frameworks_table_gives_each_adapters_range_and_ci_runs_both_its_ends():
    paths = [path for path in ROOT.glob("agent_hook/adapters/**/*.py") if path.parent.name != "transports"]
    sources = "".join(path.read_text() for path in paths)
    declared = re.findall(r'kit\.Adapter\(\s*"(.+?)",\s+distribution="(.+?)",\s+tested="(.+?)"', sources)
    assert len(declared) == sources.count("kit.Adapter(") > 0
    newest = pinned(".ci/constraints.txt", ".ci/envs/*.txt")
    every = newest | pinned(".ci/oldest-frameworks/*.txt")
    for name, distribution, supported in declared:
        (row,) = [line for line in page("docs/frameworks.md").splitlines() if line.startswith(f"| [{name}]")]
        said, tested = row.strip("| ").split(" | ")[-2:]
        assert said == f"`{supported}`"
        assert {each.replace(" ", "==") for each in tested.split(", ")} <= newest
        oldest = Version(re.search(r">=([\d.]+)", supported)[1])
        assert oldest in {Version(pin.partition("==")[2]) for pin in every if pin.startswith(f"{distribution}==")}, name
