from agdbg.ui import faults
from agdbg.ui.app import DebuggerApp


def test_an_exception_that_ends_the_screen_is_kept_and_prints_no_locals(lab, capfd, monkeypatch):
    monkeypatch.setattr(faults, "seen", {})

    def fail(prompt="what the customer wrote"):
        raise ValueError("planted")

    async def pilot(pilot):
        pilot.app.call_later(fail)

    app = DebuggerApp(None)
    app.run(headless=True, auto_pilot=pilot)
    assert app.return_code == 1 and app.fault.startswith("agdbg failed (ValueError: planted). The details are in")
    assert capfd.readouterr() == ("", "")
