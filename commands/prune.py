"""`prune`: a CAN detector with fewer channels and the same accuracy."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from commands.can_options import Inputs, Out, Page, Spoofed, Twin, begin, conclude
from commands.output import AsJson, Force, Overrides, Plugins, messages, use_plugins
from foundation.report import Findings, Section


def prune(
    name: Annotated[str, typer.Argument(metavar="MODEL", help="A model file or a bundled name.")],
    inputs: Inputs,
    out: Out = Path("pruned.safetensors"),
    twin: Twin = False,
    spoofed: Spoofed = None,
    overrides: Overrides = None,
    page: Page = None,
    plugins: Plugins = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Prune a CAN detector's channels. Allow more loss as in
    --set can_training.pruning.tolerance=0.001."""
    checkpoints = begin(out, page, force)
    from scenarios.training.can import read_setup
    from twins.can_ids.model import load_model

    original = load_model(name)
    use_plugins(plugins)
    setup = read_setup(inputs, overrides or (), twin, spoofed or ())

    from twins.can_ids.training import pipeline
    from twins.can_ids.training.report import cuts_section, percent, score_sections, scores

    model, cuts, context = pipeline.prune(
        original, setup.source, setup.recipe, setup.seed, checkpoints, messages.print
    )
    if model is original:
        messages.print("No cut could be kept within can_training.pruning: the model is unchanged.")
    before, after = (scores(each, context.splits.test) for each in (original, model))
    comparison = Section(
        "Before and after",
        "Both stages together, on the test windows.",
        ("model", "convolution weights", "all weights", "accuracy"),
        [
            [
                title,
                f"{each['convolution_weights']:,}",
                f"{each['weights']:,}",
                percent(each["accuracy"], 3),
            ]
            for title, each in (("original", before), ("pruned", after))
        ],
    )
    figures = {
        "weights_removed": 1 - after["weights"] / before["weights"],
        "accuracy_lost": before["accuracy"] - after["accuracy"],
        "cuts": [asdict(cut) for cut in cuts],
        "original": before,
        "pruned": after,
    }
    sections = [cuts_section(cuts), comparison, *score_sections(after, setup.held_out)]
    conclude(model, Findings(f"Pruning {name}", sections, figures), checkpoints, out, page, as_json)
