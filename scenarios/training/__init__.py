"""What `train` and `prune` learn from: scenarios, run folders and recorded files."""
