import os
import subprocess

import agent_hook


@agent_hook.tool
def pay(amount):
    print("PAID", amount)


print("BEGAN", os.environ.get("LEFT_BEHIND"))
os.environ["LEFT_BEHIND"] = "yes"
child = subprocess.Popen(["cat", "/dev/stdin"], stdout=subprocess.DEVNULL)
os.chdir("/")
with agent_hook.run("payments", state={"child": child.pid}):
    pay(1)
    pay(2)
    pay(3)
child.kill()
