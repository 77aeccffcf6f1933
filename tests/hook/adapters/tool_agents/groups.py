"""Tools whose framework puts the name of their group before their own."""

from talk import converse


class GroupedFunction:
    def __init__(self, group, name, method):
        self.group, self.name, self.method = group, name, method


bank = GroupedFunction("Bank", "refund", lambda order, amount: "from the bank")
shop = GroupedFunction("Shop", "refund", lambda order, amount: "from the shop")
converse(shop.method, "Shop-refund")
converse(lambda **_: "somewhere else", "Remote-refund")
