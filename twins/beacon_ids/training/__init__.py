"""Training a beacon detector away from a run, and the data that it is trained on."""
