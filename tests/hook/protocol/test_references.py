from agent_hook.protocol.events import Value
from agent_hook.protocol.references import References
from agent_hook.protocol.values import reference


def test_a_reader_that_lags_behind_another_gets_each_value_without_starting_over():
    lines = [Value(id=0, value=[])]
    lines += [Value(id=n, base=n - 1, operations=[["splice", [], n - 1, 0, [n]]]) for n in range(1, 3000)]
    read = []
    references = References(lambda offset: read.append(offset) or lines[offset])
    for line in lines:
        references.index(line.id, line.id)
    for first in range(0, len(lines), 100):
        for number in [*range(first, first + 100)] * 2:
            assert references.resolve(reference(number)) == list(range(1, number + 1))
    assert len(read) < 3 * len(lines)
