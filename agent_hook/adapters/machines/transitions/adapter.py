"""Names the supported versions, before anything of the library is imported."""

from agent_hook import kit

adapter = kit.Adapter("transitions", distribution="transitions", tested=">=0.9.3,<0.10")
