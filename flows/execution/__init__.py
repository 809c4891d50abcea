"""How flows are executed: where their tasks run, one run at a time, and what a failure emits."""
