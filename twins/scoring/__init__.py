"""Compares what twins said with what happened. No detector or response may import it."""
