from agent_hook.capture.walk import capture
from agent_hook.codec.describing import keep
from agent_hook.codec.reviving import restore
from agent_hook.protocol.values import REDACTED


class Payment:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    amount = property(lambda self: self._amount)
    password = property(lambda self: self._password)


def test_an_attribute_behind_a_property_is_recorded_redacted_and_revived():
    assert capture(Payment(_amount=5, _password="hunter2", _other=1)) == {"_amount": 5, "_password": REDACTED}
    assert restore(keep(Payment(id=1, _amount=5)), "result").amount == 5
