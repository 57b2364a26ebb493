"""The studies by name. Only `reproduce` loads one, and nothing imports them."""

STUDIES = {
    "pruned-bnn": "scenarios.studies.pruned_bnn",
    "accelerators": "scenarios.studies.accelerators",
    "radio": "scenarios.studies.radio",
    "federated-lstm": "scenarios.studies.federated_lstm",
    "privacy": "scenarios.studies.privacy",
    "poisoning": "scenarios.studies.poisoning",
    "compression": "scenarios.studies.compression",
    "sparse-coverage": "scenarios.studies.sparse_coverage",
    "client-count": "scenarios.studies.client_count",
}
"""Each module has `study(scale, data, folder, progress) -> Report`, and keeps the work that it can
resume from in `folder`."""
