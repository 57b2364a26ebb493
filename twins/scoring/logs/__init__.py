"""Detectors at work on CAN logs."""
