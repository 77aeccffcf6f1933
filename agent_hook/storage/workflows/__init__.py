"""Writes a batch workflow's records as events: what became of each record at each action.

`graph` has the actions and what each one reads. `ledger` works out each record's outcome from the stored rows and
writes it, and `states` keeps the content of all records as the run's state. An adapter uses them through `kit.records`
while a workflow runs, and the debugger uses them to read a workflow's folder, so that both show the same.
"""
