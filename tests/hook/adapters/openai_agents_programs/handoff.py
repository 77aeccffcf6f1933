import agents
from agents import Agent
from shop import MODES, Customer, ask, attempt, refund, report, script

for mode in MODES:
    billing = Agent(
        name="Billing",
        instructions=lambda context, agent: f"Serve a {context.context.tier} customer.",
        tools=[refund],
        model=script([ask("refund", order="A")], "Done."),
    )
    model = script([ask("transfer_to_billing")])
    triage = Agent(name="Triage", handoffs=[agents.handoff(billing)], model=model)
    attempt(mode, triage, context=Customer())
    report(instructions=billing.model.calls[0].system_instructions)
    attempt(mode, Agent(name="Triage", tools=[refund], model=script([ask("refund", order="B")])))
