"""The findings' published rates, measured on real runs."""

import json
import re
from pathlib import Path

import pytest

from tests.harness import SHARED_RUNS

pytestmark = pytest.mark.skipif(not SHARED_RUNS.exists(), reason="the real runs are not beside this checkout")


def baseline(client):
    calls = [(call.entry.name, call.args, call.result) for call in client.calls("tool")]
    return any(calls[max(0, index - 9) : index + 1].count(call) >= 3 for index, call in enumerate(calls))


def test_every_file_opens_and_the_published_rates_hold(lab):
    index = {entry["file"]: entry for entry in map(json.loads, (SHARED_RUNS / "index.jsonl").read_text().splitlines())}
    files = sorted(SHARED_RUNS.glob("*/*.json"))
    results = [json.loads(line) for line in lab.agdbg("check", "--json", *files, code=1).stdout.splitlines()]
    assert [result["file"] for result in results] == list(map(str, files))
    rates = {group: [0, 0, 0] for group in ("repetitive", "other", "successful")}
    for file, result in zip(files, results, strict=True):
        entry = index.get(str(file.relative_to(SHARED_RUNS)))
        assert result["model_calls"] > 0 and (entry is None or result["tool_calls"] == entry["tool_calls"]), file
        if entry and ("repetitive" in entry or entry["success"]):
            counts = rates[
                "successful" if "repetitive" not in entry else "repetitive" if entry["repetitive"] else "other"
            ]
            client = lab.open(file)
            flagged = any(finding["code"] in ("loop", "oscillation") for finding in result["findings"])
            counts[:] = counts[0] + 1, counts[1] + baseline(client), counts[2] + flagged
            client.close()
    assert rates["repetitive"][2] >= 12 and rates["other"][2] <= 3 and rates["successful"][2] == 0
    page = (Path(__file__).parents[1] / "docs/findings.md").read_text()
    published = re.findall(r"^\| (\d+) [^|]+ \| (\d+) \| (\d+) \|$", page, re.MULTILINE)
    assert [list(map(int, row)) for row in published] == list(rates.values())
