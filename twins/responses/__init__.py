"""What twins do about their alarms."""
