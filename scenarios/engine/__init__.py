"""The world on its clock, and a run of it."""
