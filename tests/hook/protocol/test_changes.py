from hypothesis import given
from hypothesis import strategies as st

from agent_hook.protocol.changes import Change, changes
from agent_hook.protocol.lining_up import stretches

# Python gives -1 and -2 the same hash.
KEYS = st.lists(st.sampled_from([-1, -2, "a", ("tool", 1)]), max_size=12)


def most_in_common(old, new):
    row = [0] * (len(new) + 1)
    for key in old:
        above, row = row, [0]
        for at, other in enumerate(new):
            row.append(above[at] + 1 if key == other else max(above[at + 1], row[at]))
    return row[-1]


@given(KEYS, KEYS)
def test_stretches_cover_both_sequences_and_match_as_much_as_can_be_matched(old, new):
    pieces = [(is_alike, old[here], new[there]) for is_alike, here, there in stretches(old, new)]
    assert [key for _, left, _ in pieces for key in left] == old
    assert [key for _, _, right in pieces for key in right] == new
    assert all(is_alike == (left == right) for is_alike, left, right in pieces)
    assert sum(len(left) for is_alike, left, _ in pieces if is_alike) == most_in_common(old, new)


def test_a_long_list_that_slides_on_by_one_has_two_changes():
    window = [{"reading": number % 7} for number in range(5000)]
    assert list(changes(["first", *window], [*window, "last"])) == [
        Change((0,), old="first"),
        Change((5000,), new="last"),
    ]
