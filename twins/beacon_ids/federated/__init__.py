"""The beacon detector as a task for the rounds of a run."""
