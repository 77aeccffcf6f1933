import pytest

from agdbg.sources.recording import recordings
from agdbg.sources.targets import open_file
from tests.programs import ONE_RUN, SHOP, TWO_TASKS, WITH_APPROVAL
from tests.screen import screen

pytestmark = pytest.mark.anyio


async def test_a_late_attach_shows_the_past_then_pauses_steps_and_resumes(lab):
    program = lab.start([SHOP, "agent_hook.listen()\nfind_order('early')\nprint('ready')\ninput()", WITH_APPROVAL])
    program.printed("ready")
    async with screen(program) as ui:
        await ui.shows('find_order(order="early")', "RUNNING")
        await ui.press("p")
        await ui.shows("PAUSING")
        program.type()
        await ui.shows("HELD  before step triage", "c continue")
        await ui.press("s")
        await ui.shows("HELD  before model ask", "refund order 8812")
        await ui.press("c")
        await ui.shows("IDLE  waiting for APPROVE | REJECT", "Refund 900?")
        assert "c continue" not in ui.lines()[-1]
        await ui.shows("triage", "FLAG", "┃", "review", pane=ui.panes.diagram)
        await ui.shows("+ order", pane=ui.panes.state)
        ui.burst(":send A\t\n")
        await ui.shows("ENDED", "✓ refund", "sent APPROVE")
    assert "refunded 8812 900" in program.finish()


async def test_a_command_typed_in_one_burst_fires_no_keys(lab):
    program = lab.launch([SHOP, ONE_RUN], "--break", "tool refund")
    async with screen(program) as ui:
        await ui.shows("HELD")
        ui.burst(":set args.amount 98\b\n")
        await ui.shows("amount  9.0", "set args.amount  900 → 9.0", "HELD")
        ui.burst("set args.amount x\ncontinue\n")
        await ui.shows("not run, because of that: continue")
        assert program.stdout == ""
        await ui.press("up", "enter")
        await ui.shows("ENDED")
    assert "refunded 8812 9.0" in program.finish()


@pytest.mark.parametrize("through_a_dialog", ["?q", "qj\x1b", "\x10breaks\n", "\x14j\n", "?\x03", "\x10zz\n\x03"])
async def test_a_burst_that_goes_through_a_dialog_keeps_its_order(lab, through_a_dialog):
    program = lab.launch([SHOP, ONE_RUN], "--break", "tool refund")
    async with screen(program) as ui:
        await ui.shows("HELD")
        ui.burst(f"{through_a_dialog}:set args.amount 9\n")
        await ui.shows("set args.amount  900 → 9.0", "HELD")


async def test_keys_in_one_burst_with_e_reach_the_editor_and_do_not_release_the_call(lab):
    program = lab.launch([SHOP, ONE_RUN], "--break", "tool refund")
    async with screen(program) as ui:
        await ui.shows("HELD")
        ui.burst("e\b\bce\x13c")
        await ui.shows("ENDED")
    assert "refunded 88ce 900" in program.finish()


async def test_a_paste_keeps_all_its_lines_and_its_place_among_the_keys(lab):
    program = lab.launch([SHOP, ONE_RUN], "--break", "tool refund")
    async with screen(program) as ui:
        await ui.shows("HELD")
        await ui.press("e")
        await ui.shows('"amount": 900')
        await ui.press("down", "end")
        ui.burst("\b\b")
        ui.paste("1")
        ui.burst("2\n\x13:set args ")
        await ui.shows("912", "✎ set args")
        ui.paste('{\r  "order": "a  b",\r  "amount": 7\r}\r')
        ui.burst("\ncontinue\n")
        await ui.shows("ENDED")
    assert "refunded a  b 7" in program.finish()


async def test_the_editor_validates_before_it_applies(lab):
    program = lab.launch([SHOP, ONE_RUN], "--break", "tool refund")
    async with screen(program) as ui:
        await ui.shows("HELD")
        await ui.press("e")
        await ui.shows('"amount": 900')
        await ui.press("down", "end", "comma", "ctrl+s")
        await ui.shows("not valid JSON")
        ui.app.screen.area.text = '{"order": 5, "amount": 1}'
        await ui.press("ctrl+s")
        await ui.shows('args.order: 5 breaks the constraint type "string"')
        ui.app.screen.area.text = '{"order": "5", "amount": 1}'
        await ui.press("ctrl+s")
        await ui.shows("✎ set args", pane=ui.panes.timeline)
        await ui.press("c")
        await ui.shows("ENDED")
    assert "refunded 5 1.0" in program.finish()


async def test_an_idle_run_offers_a_list_and_a_prefilled_form(lab):
    program = lab.launch([SHOP, WITH_APPROVAL])
    async with screen(program) as ui:
        await ui.shows("a answer")
        await ui.press("a")
        await ui.shows("enter chooses")
        await ui.press("down", "enter")
        await ui.shows('"reason": ""', '"severity": 1')
        await ui.press("n", "o", "ctrl+s")
        await ui.shows("ENDED")
    assert program.finish() == "answer REJECT Rejection(reason='no', severity=1)\n"


async def test_one_cursor_moves_every_pane_and_one_key_returns(lab):
    program = lab.launch([SHOP, ONE_RUN], "--break", "tool refund")
    async with screen(program) as ui:
        await ui.shows("HELD", "~ attempts  0 → 1")
        await ui.press("k", "k", "k")
        await ui.shows("◀ PAST", "HELD", "── tool find_order", "total  900", "+1 message")
        assert "┃" in next(line for line in ui.lines(ui.panes.diagram) if "triage" in line)
        await ui.press("k", "enter")
        await ui.shows("── reply", "I will refund it", "100 in · 20 out")
        await ui.hides("Timeline")
        await ui.press("escape", "full_stop")
        await ui.hides("◀ PAST")
        await ui.shows("── tool refund")
        assert "┃" in next(line for line in ui.lines(ui.panes.diagram) if "act" in line)


async def test_the_timeline_folds_and_follows_until_the_user_scrolls(lab):
    batch = "for n in range(100): find_order(f'{word}{n}')\ninput()"
    program = lab.launch([SHOP, "word = 'a'", batch, "word = 'b'", batch])
    async with screen(program) as ui:
        timeline = ui.panes.timeline
        await ui.shows('"a99"', pane=timeline)
        await ui.press("g")
        program.type()
        await ui.shows('"a0"', "↓ 17", pane=timeline)
        await ui.press("space")
        await ui.hides("find_order", pane=timeline)
        await ui.press("space", "G")
        await ui.shows('"b99"', pane=timeline)


async def test_the_state_tree_remembers_what_is_open_and_copies_values(lab):
    lab.record([SHOP, ONE_RUN])
    async with screen(target=open_file(str(recordings()[0]))) as ui:
        await ui.shows("RECORDING")
        await ui.press("t")
        await ui.shows("▸ user")
        await ui.press("j", "space", "j", "y")
        assert ui.app.clipboard == "basic"
        ui.burst(":goto 4\n")
        await ui.hides("receipt", pane=ui.panes.state)
        await ui.shows("▾ user", "tier", pane=ui.panes.state)
        ui.burst("copy state.user\n")
        await ui.until(lambda: '"tier": "basic"' in ui.app.clipboard)


async def test_b_toggles_a_breakpoint_and_the_diagram_marks_it_without_a_new_layout(lab):
    program = lab.launch([SHOP, ONE_RUN], "--break", "state act after")
    async with screen(program) as ui:
        diagram = ui.panes.diagram

        def marked():
            return [
                name for name in ("triage", "act") if any("●" in line and name in line for line in ui.lines(diagram))
            ]

        await ui.until(lambda: marked() == ["act"])
        layouts = diagram.layouts_made
        await ui.press("1", "up", "b")
        await ui.until(lambda: marked() == ["triage", "act"])
        await ui.press("b")
        await ui.until(lambda: marked() == ["act"])
        ui.burst("/find_order\n")
        await ui.shows("at match 1")
        await ui.press("2", "b")
        await ui.shows("breakpoint 3: tool find_order")
        await ui.until(lambda: marked() == ["triage", "act"])
        assert diagram.layouts_made == layouts


async def test_a_large_diagram_scrolls_to_the_active_state(lab):
    program = lab.launch("import agent_hook\nfor n in range(300): agent_hook.enter(f'state{n}')\ninput()")
    async with screen(program) as ui:
        await ui.shows("state299", pane=ui.panes.diagram)
        await ui.press("g", "j")
        await ui.shows("state0", pane=ui.panes.diagram)


async def test_hostile_text_is_shown_as_text_everywhere(lab):
    program = lab.launch(
        r"""
        import logging, agent_hook
        BAD = "[/x][@click=app.quit]\x1b[31m\0[" + "\x9b\u202e"
        agent_hook.listen(name=BAD)
        tool = agent_hook.tool(lambda text: {BAD: BAD}, name=BAD)
        with agent_hook.run(BAD, state={BAD: BAD}, thread_id=BAD):
            agent_hook.enter(BAD), agent_hook.enter(BAD + "2", event=BAD)
            logging.error(BAD), agent_hook.emit(BAD, BAD), tool(BAD)
            agent_hook.wait_for_event({BAD: {"type": "object", "properties": {BAD: {"default": BAD}}}}, prompt=BAD)
        """
    )
    async with screen(program) as ui:

        async def check(*keys):
            await ui.press(*keys)
            await ui.pilot.pause()
            ui.app.sync()
            await ui.shows("[/x][@click")
            assert not set(ui.text()) & set("\x1b\0\x9b\u202e")

        await ui.shows("IDLE")
        for keys in (["k"], ["k"], ["k"], ["t"], ["r"], ["escape", "full_stop", "a"], ["enter"], ["ctrl+s"]):
            await check(*keys)
        await ui.shows("ENDED")


async def test_when_the_agent_dies_the_screen_says_so_and_keeps_the_history(lab):
    program = lab.launch([SHOP, ONE_RUN], "--break", "tool refund")
    async with screen(program) as ui:
        await ui.shows("HELD")
        program.kill()
        await ui.shows("✗ DIED", "? refund", "✓ find_order")
        await ui.press("c")
        await ui.shows("the process has ended")


async def test_a_small_terminal_has_tabs_beside_the_timeline(lab):
    program = lab.launch([SHOP, ONE_RUN], "--break", "tool refund")
    async with screen(program, size=(80, 24)) as ui:
        await ui.shows("Timeline", "1 Diagram 3 Calls 4 State", "amount  900", "? help", "HELD  before tool refund")
        await ui.press("4")
        await ui.shows("~ attempts", "Timeline")
        await ui.press("question_mark")
        await ui.shows("changed, in the tree")


@pytest.mark.parametrize(("key", "goes_on"), [("d", True), ("l", False)])
async def test_quitting_while_held_asks_first(lab, key, goes_on):
    program = lab.launch([SHOP, ONE_RUN], "--break", "tool refund")
    async with screen(program) as ui:
        await ui.shows("HELD")
        await ui.press("q")
        await ui.shows("The agent has 1 hold and breaks on tool refund.")
        await ui.press(key)
        await ui.until(lambda: ui.app.return_value)
    if goes_on:
        assert "refunded" in program.finish()
    else:
        assert lab.attach(program).at() == "before tool refund"


async def test_attach_waits_for_the_first_agent(lab):
    async with screen() as ui:
        await ui.shows("WAITING", "AGDBG=1 python app.py")
        lab.launch([SHOP, WITH_APPROVAL])
        await ui.shows("IDLE")


async def test_attach_offers_a_picker_and_r_switches_processes(lab):
    for name in ("first", "second"):
        lab.start(
            f"import agent_hook\nagent_hook.listen()\nagent_hook.wait_for_event(['{name.upper()}'])", name=f"{name}.py"
        ).printed("idle")
    async with screen() as ui:
        await ui.shows("first.py", "second.py")
        await ui.press("down", "enter")
        await ui.shows("IDLE  waiting for SECOND")
        await ui.press("r")
        await ui.shows("not attached")
        await ui.press("down", "enter")
        await ui.shows("IDLE  waiting for FIRST")


async def test_several_holds_are_counted_and_cycled(lab):
    program = lab.launch(TWO_TASKS, "--pause")
    async with screen(program) as ui:
        await ui.shows("1 more", 'who  "a"')
        await ui.press("H")
        await ui.shows('who  "b"')


async def test_the_palette_runs_what_applies(lab):
    program = lab.launch([SHOP, ONE_RUN], "--pause")
    async with screen(program) as ui:
        await ui.shows("HELD")
        await ui.press("ctrl+p", *"conti")
        await ui.shows("Release the selected hold")
        await ui.hides("Make the call fail")
        await ui.press("enter")
        await ui.shows("ENDED")


async def test_a_divergence_without_values_to_compare_says_what_differs(lab):
    file = lab.record([SHOP, "find_order('1')"])[1].source.file
    async with screen(lab.launch([SHOP, "refund('1', 5)"], "--replay", file)) as ui:
        await ui.shows("differs from the recording", "the program is at tool refund", pane=ui.panes.calls)
