def test_a_search_for_tools_breaks_no_tuple_that_another_thread_is_building(lab):
    source = """
        import gc, sys, threading
        from agent_hook.control.tool_objects import tool_objects

        is_building, may_finish, built = threading.Event(), threading.Event(), []

        def items():
            is_building.set()
            may_finish.wait()
            yield 1

        builder = threading.Thread(target=lambda: built.append(tuple(items())))

        class Hashing(type):
            def __hash__(cls):
                if sys._getframe(1).f_code.co_name in ("tool_objects", "instances_of"):
                    may_finish.set()
                    builder.join()
                return 1

        thing = Hashing("Thing", (), {})()
        builder.start()
        is_building.wait()
        tool_objects()
        may_finish.set()
        builder.join()
        print(built, gc.isenabled())
    """
    assert lab.start([source]).finish() == "[(1,)] True\n"
