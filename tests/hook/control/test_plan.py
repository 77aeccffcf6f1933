from agent_hook.control.plan import Plan, SharedPlan


def test_each_process_notices_every_change_whoever_makes_it(tmp_path):
    first, second, reader = (SharedPlan(tmp_path) for _ in range(3))
    for number in range(20):
        for writer in (first, second, second)[: number % 3 + 1]:
            writer.write(Plan({number: "tool refund"}))
        assert reader.has_changed() and reader.read().breakpoints == {number: "tool refund"}
        assert not reader.has_changed()
