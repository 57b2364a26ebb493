"""What the CAN and beacon detectors share."""
