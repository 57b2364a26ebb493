"""`train beacons`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from commands.output import (
    AsJson,
    Force,
    Plugins,
    console,
    messages,
    print_json,
    print_table,
    use_plugins,
)
from foundation.errors import InputError
from foundation.files import refuse_overwrite
from sim.results.privacy import describe_privacy

_ROWS = {
    "federated": "Federated",
    "federated_on_local_tests": "Federated, on the clients' own tests",
    "centralised": "Centralised, with no privacy",
    "local_only": "Each client alone, with no privacy (mean)",
}


def train_beacons(
    sources: Annotated[
        list[str],
        typer.Argument(help="Scenarios, run folders, VeReMi CSV files or folders of VeReMi logs."),
    ],
    out: Annotated[Path, typer.Option(help="The model file.")] = Path("beacon_model.safetensors"),
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A training setting, as in model=gru-3l."),
    ] = None,
    baselines: Annotated[
        bool, typer.Option("--baselines", help="Also train centrally, and clients alone.")
    ] = False,
    map_file: Annotated[
        Path | None,
        typer.Option("--map", help="The roads of files, for kinematic features.", dir_okay=False),
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds the split and the training.")] = 0,
    executor: Annotated[
        Literal["ray", "inline"], typer.Option(help="Where clients train.")
    ] = "ray",
    workers: Annotated[int | None, typer.Option(min=1, max=256, help="Ray actors.")] = None,
    plugins: Plugins = None,
    force: Force = False,
    as_json: AsJson = False,
    frame_from: Annotated[
        Path | None,
        typer.Option(help="Public messages by which to lay the files over --map, under privacy."),
    ] = None,
) -> None:
    """Train a beacon detector by federated learning, and test it on senders it never saw."""
    if out.suffix != ".safetensors" or out.is_dir():
        raise InputError("a model is a file whose name ends in .safetensors", out)
    refuse_overwrite(out, force)
    from scenarios.training.beacons import read_messages, training_settings
    from scenarios.training.public_frame import read_with_public_frame
    from twins.beacon_ids.settings import WindowSpec
    from twins.beacon_ids.training.corpus import Corpus
    from twins.beacon_ids.training.pipeline import TableSettings, train_on_corpus
    from twins.learning.executor import open_executor

    use_plugins(plugins)
    document = training_settings(sources, overrides or ())
    settings = document.validate(TableSettings)
    with open_executor(executor, workers) as pool:
        spec = WindowSpec(settings.features, settings.lags)
        if frame_from or (settings.privacy and map_file):
            tables = read_with_public_frame(sources, settings.features, map_file, frame_from, seed)
        else:
            tables = read_messages(sources, settings.features, map_file, seed)
        corpus = Corpus(tables, spec, private=settings.privacy is not None)
        names = [Path(source).name for source in sources]
        with document.locating():
            model, figures = train_on_corpus(
                corpus, settings, seed, pool, baselines, messages.print, data=names
            )
    model.save(out)
    if as_json:
        print_json(figures | {"model": str(out)})
        return
    print_table(
        "{held_out_windows:,} windows of {held_out_senders} held-out senders".format(**figures),
        ["", "Accuracy", "Balanced accuracy", "Macro precision", "Macro F1"],
        (
            [_ROWS[name], *(f"{score:.2%}" for score in scores.values())]
            for name, scores in figures["results"].items()
        ),
    )
    classes, counts = figures["classes"], figures["confusion"]
    shown = [at for at, row in enumerate(counts) if any(row) or any(each[at] for each in counts)]
    print_table(
        "Confusion: actual class by row",
        ["", *map(str, shown)],
        ([f"{at} {classes[at]}", *(counts[at][other] for other in shown)] for at in shown),
    )
    if spent := figures["privacy"]:
        console.print(f"Privacy of the saved model: {describe_privacy(spent)}")
    console.print(f"Saved {out}")
