"""What the CAN and beacon detectors share."""

# Here, so that the command line can name it without loading NumPy.
WINDOW = 48
"""Frames that one CAN verdict is about."""
