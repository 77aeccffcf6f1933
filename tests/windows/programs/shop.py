import sys

import agent_hook


@agent_hook.model
def ask(messages):
    return {"role": "assistant", "content": "Refund it → 返金\nnow"}


@agent_hook.tool
def refund(amount):
    with open("refunds.txt", "a") as file:
        file.write(f"{amount}\n")
    return {"refunded": amount}


def main(amount):
    with agent_hook.run("support"):
        ask([{"role": "user", "content": "My order is late"}])
        print(refund(amount), flush=True)


if __name__ == "__main__":
    if "--listen" in sys.argv:
        agent_hook.listen(pause=True)
    main(500 if "--changed" in sys.argv else 900)
    sys.exit(3 if "--fail" in sys.argv else 0)
