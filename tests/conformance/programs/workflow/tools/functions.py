import shop
from agent_actions import udf_tool


@udf_tool()
def refund(data):
    return {"text": shop.refund(data["ask"]["amount"])}


@udf_tool()
def show_answer(data):
    print("\nANSWER", data["tell"]["text"])
    return data["tell"]
