"""The tasks that a fleet can learn, as a scenario is checked against them."""
