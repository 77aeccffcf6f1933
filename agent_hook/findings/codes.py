"""Every finding's code, and what to look at when it appears."""

ADVICE = {
    "loop": "Read the result as the model does: does it say what to do differently, and is it in the next prompt?",
    "oscillation": "Find what should end the cycle, and why no step in it changes that.",
    "tool-error": "Check the arguments, and whether the error's text tells the model how to mend them.",
    "invalid-arguments": "Compare the arguments with the tool's schema and description.",
    "unknown-tool": "Compare the tools offered with those that the prompt mentions.",
    "invalid-output": "Read the raw output beside the schema and the token limit that were asked for.",
    "parse-error": "Read the raw reply: the prompt may not ask for the format that the parser needs.",
    "unfilled-template": "Find where this prompt is built; the variable was never substituted.",
    "missing-field": "`blame` the field to see which step should have written it.",
    "context-jump": "Cut or summarise that message before it enters the history.",
    "history-rewrite": "Check that the trimming is meant: the model no longer sees what it saw, and caches miss.",
    "stall": "Check the stop condition, and whether the model is offered the tool it needs.",
    "pending": "`where` shows its source line. Does the call have a timeout?",
    "rate-limit": "Lower the concurrency, or wait longer between retries.",
    "context-overflow": "`usage` plots the context's size, and shows where it grew.",
    "budget-exhausted": "Look for a loop or a stall before this; raise the limit only if there is none.",
    "illegal-transition": "Either the machine lacks this transition, or the code should not have made it.",
    "decision-exhausted": "Is the request at fault, or does the machine offer no way on? `lint` and `reach` tell.",
}
