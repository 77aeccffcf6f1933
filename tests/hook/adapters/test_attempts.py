"""Which requests are retries of a failed one, where no header numbers them."""

from pathlib import Path

import pytest

from tests.provider import Provider, fails, says


def test_a_librarys_marked_retries_are_attempts_and_the_programs_own_are_calls(lab):
    pytest.importorskip("tenacity")
    source = Path(__file__).with_name("tenacity_program.py").read_text()
    with Provider([fails(500), fails(500), says("Hello."), fails(500), says("Again."), fails(500)]) as provider:
        program, client = lab.record(source, env=provider.env)
    entries = [each.entry for each in client.calls("model")]
    assert [each.retry_of for each in entries] == [None, entries[0], entries[1], None, None, None, None, entries[6]]
    assert program.stdout.split() == ["Hello.", "asking", "asking", "Again."]
    assert lab.verify(source, client, env=provider.env).stdout == program.stdout
