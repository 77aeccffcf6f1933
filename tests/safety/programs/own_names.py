"""Prints values under names of its own at once after naming them, and has a child do the same."""

import subprocess
import sys

import agent_hook

if sys.argv[1:]:
    agent_hook.listen(redact=["pin"])
    print({"pin": 4711, "ssn": "987-65-4321"})
else:
    agent_hook.listen(redact=["ssn"])
    print({"ssn": "123-45-6789", "city": "Oslo"})
    subprocess.run([sys.executable, __file__, "child"], check=True)
    print("all printed")
