from agdbg.sources.recording import recordings
from tests.harness import AGDBG
from tests.programs import ONE_RUN, SHOP
from tests.terminal import Terminal

OTHER = "import agent_hook\nagent_hook.listen('nightly')\nwith agent_hook.run('sweep'): pass"


def test_last_and_a_programs_name_stand_for_its_latest_recording(lab):
    assert "no recordings yet" in lab.agdbg("log", "last", code=2).stderr
    lab.record([SHOP, ONE_RUN.replace("support", "earlier")])
    shop = lab.record([SHOP, ONE_RUN])[1].source.file
    assert "verified against " + shop.name in lab.verify([SHOP, ONE_RUN], "last").stderr
    assert len(recordings()) == 3
    assert lab.agdbg("export", "last").stdout == lab.agdbg("export", shop).stdout  # Not the replay's own.

    lab.spawn([*AGDBG, "run", "--no-ui", lab.write(OTHER, "other.py")]).finish()
    checked = lab.agdbg_json("check", "last", "nightly", "other", "agent.py", "agent#1", lab.folder / "agent.py")
    assert [each["name"] for each in checked] == ["sweep"] * 3 + ["support"] * 3
    assert "enter run support" in lab.agdbg("log", "agent.py#support").stdout
    assert "verified against " + shop.name in lab.verify([SHOP, ONE_RUN], "agent.py").stderr
    lab.agdbg("diff", "agent.py", "last", code=1)
    lab.enter_context(Terminal(lab, "open", "agent.py")).shows("RECORDING", "refund")

    done = lab.agdbg("check", "agnt.py", "last", code=2)
    assert "did you mean agent.py?" in done.stderr and "sweep" in done.stdout
    (lab.folder / "last").write_bytes(shop.read_bytes())
    assert lab.agdbg_json("check", "last")[0]["name"] == "support"


def test_last_is_the_process_that_ran_the_agent_and_never_an_older_program(lab):
    lab.write([SHOP, ONE_RUN], "worker.py")
    lab.launch("import subprocess, sys\nsubprocess.run([sys.executable, 'worker.py'])").finish()
    assert "worker" not in recordings()[-1].name
    assert [each["name"] for each in lab.agdbg_json("check", "last", "agent.py")] == ["support"] * 2
    lab.launch("raise SystemExit").finish()
    assert "holds no run" in lab.agdbg("export", "last", code=2).stderr


def test_exec_waits_for_a_named_program_and_last_reaches_it_while_it_lives(lab):
    lab.record([SHOP, ONE_RUN])
    assert "no live process" in lab.agdbg("exec", "agent.py", "-c", "holds", code=2).stderr
    waiting = lab.spawn([*AGDBG, "exec", "agent.py", "-c", "wait", "--timeout", 100])
    program = lab.launch([SHOP, ONE_RUN], "--break", "tool refund")
    assert "before tool refund" in waiting.finish()
    lab.agdbg("exec", "last", "-c", "continue")
    assert "refunded" in program.finish()
