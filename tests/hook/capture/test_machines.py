from agent_hook.statechart.reading import read_machine


def test_targets_are_siblings_children_or_ids():
    def is_large(): ...

    graph = read_machine(
        {
            "id": "m",
            "initial": "work",
            "states": {
                "work": {
                    "initial": "draft",
                    "on": {"RESET": ".draft", "PING": {}},
                    "states": {
                        "draft": {"on": {"GO": [{"target": "check", "guard": is_large}, {"target": "#m.done"}]}},
                        "check": {"always": "#end"},
                    },
                },
                "done": {"type": "final", "id": "end"},
            },
        }
    )
    assert [(node.id, node.parent, node.initial, node.final) for node in graph.nodes] == [
        ("work", None, True, False),
        ("work.draft", "work", True, False),
        ("work.check", "work", False, False),
        ("done", None, False, True),
    ]
    assert [(edge.source, edge.target, edge.event, edge.guard) for edge in graph.edges] == [
        ("work", "work.draft", "RESET", None),
        ("work", "work", "PING", None),
        ("work.draft", "work.check", "GO", "is_large"),
        ("work.draft", "done", "GO", None),
        ("work.check", "done", None, None),
    ]
