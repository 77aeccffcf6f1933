name: support
description: The conversation that the other agents have, as a workflow.
version: "1"
defaults: {json_mode: true, granularity: Record, run_mode: online}
actions:
  - name: ask
    intent: Learn the amount
    prompt: "Be brief. {{ source.question }}"
    schema: {amount: integer}
    context_scope: {observe: [source.question]}
  - name: pay
    intent: Pay it back
    dependencies: [ask]
    kind: tool
    impl: refund
    schema: {text: string}
    context_scope: {observe: [ask.amount]}
  - name: tell
    intent: Repeat what the tool said
    dependencies: [pay]
    prompt: "Be brief. {{ pay.text }}"
    schema: {text: string}
    context_scope: {observe: [pay.text]}
  - name: show
    intent: Print the answer
    dependencies: [tell]
    kind: tool
    impl: show_answer
    schema: {text: string}
    context_scope: {observe: [tell.text]}
