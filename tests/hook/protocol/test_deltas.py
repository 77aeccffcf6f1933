import copy
import json

from hypothesis import given

from agent_hook.protocol.deltas import apply, delta
from agent_hook.protocol.values import same
from tests.strategies import json_values


@given(json_values, json_values)
def test_a_delta_rebuilds_the_new_value_and_leaves_the_old_one(old, new):
    before = copy.deepcopy(old)
    assert same(apply(old, json.loads(json.dumps(delta(old, new)))), new)
    assert same(old, before)


def test_one_true_and_one_point_zero_differ():
    assert delta({"a": 1, "b": 1}, {"a": True, "b": 1.0}) == [["set", ["a"], True], ["set", ["b"], 1.0]]


def test_an_insertion_is_one_splice():
    assert delta([1, 2, 3], [1, 9, 2, 3]) == [["splice", [], 1, 0, [9]]]


def test_a_sliding_window_writes_only_what_is_new():
    system, *turns = [{"n": n} for n in range(50)]
    operations = delta([system, *turns[:-1]], [system, *turns[2:]])
    assert operations == [["splice", [], 1, 2, []], ["splice", [], 47, 0, [turns[-1]]]]


def test_the_order_of_keys_is_kept():
    assert list(apply({"a": 1, "b": 2}, delta({"a": 1, "b": 2}, {"b": 2, "a": 1}))) == ["b", "a"]


def test_a_key_that_moves_does_not_rewrite_those_before_it():
    old, new = {"messages": ["long"], "b": 1}, {"messages": ["long"], "a": 0, "b": 1}
    assert "long" not in json.dumps(delta(old, new))
    assert list(apply(old, delta(old, new)).items()) == list(new.items())
