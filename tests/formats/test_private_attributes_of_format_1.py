from tests.formats.make_recordings import FOLDER


def test_an_attribute_that_format_1_lacks_is_listed_and_no_divergence(lab):
    done = lab.agdbg("run", "--replay", FOLDER / "property.jsonl", "--verify", FOLDER / "property_agent.py")
    assert done.stdout == (FOLDER / "property.txt").read_text()
    assert "1 answer, no divergence" in done.stderr and "not compared: state._limit" in done.stderr
