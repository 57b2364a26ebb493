"""`estimate`: a binarised network's latency, energy and resources on each platform."""

from pathlib import Path
from typing import Annotated

import typer

from accelerators.settings import MOST_BATCH
from commands.output import AsJson, Force, messages, print_json, print_report
from foundation.errors import InputError
from foundation.files import refuse_overwrite, replacing


def estimate(
    model: Annotated[
        str, typer.Argument(help="A CAN detector or a network file (YAML), or a bundled name.")
    ],
    accelerator: Annotated[
        str | None, typer.Option(help="fpga, cpu, gpu or a device file. The default is all three.")
    ] = None,
    folding: Annotated[str | None, typer.Option(help="FPGA: a folding file.")] = None,
    latency: Annotated[str | None, typer.Option(help="FPGA: fold for this, as in 40us.")] = None,
    search: Annotated[
        bool,
        typer.Option(
            "--search",
            help="FPGA: find the latency–area front, and take its fastest design, "
            "or its smallest within --latency.",
        ),
    ] = False,
    save_folding: Annotated[
        Path | None, typer.Option(help="FPGA: write the folding used to this file.")
    ] = None,
    threads: Annotated[int | None, typer.Option(help="CPU: the most threads a layer.")] = None,
    mode: Annotated[str | None, typer.Option(help="GPU: a power mode, as in 7W.")] = None,
    batch: Annotated[int, typer.Option(min=1, max=MOST_BATCH, help="GPU: images at once.")] = 1,
    single_stage: Annotated[
        bool, typer.Option("--single-stage", help="Leave the coarse head out.")
    ] = False,
    blocks: Annotated[
        bool, typer.Option("--blocks", help="FPGA: list every block, not every layer.")
    ] = False,
    html: Annotated[Path | None, typer.Option(help="Also write a page with timelines.")] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Predict a network's latency, energy and resources, layer by layer."""
    from accelerators.devices import PLATFORMS
    from accelerators.estimate import appraise
    from accelerators.finn.folding import folding_file
    from accelerators.report import estimate_report
    from accelerators.settings import from_options
    from foundation.documents import to_yaml
    from twins.can_ids.exporters.shapes import load_shapes

    for path in filter(None, (save_folding, html)):
        refuse_overwrite(path, force)
    shapes = load_shapes(model).single_stage() if single_stage else load_shapes(model)
    asked = {
        "fpga": folding or latency or search or save_folding,
        "cpu": threads is not None,
        "gpu": mode or batch > 1,
    }
    implied = [platform for platform, options in asked.items() if options]
    options = {"folding": folding, "latency": latency, "threads": threads, "mode": mode}
    if accelerator:
        appraisals = [appraise(shapes, from_options(device=accelerator, **options), batch, search)]
    else:
        appraisals = []
        for platform in implied or PLATFORMS:
            own = PLATFORMS[platform].options
            settings = from_options(device=platform, **{key: options.get(key) for key in own})
            searching = search and "folding" in own
            appraisals.append(appraise(shapes, settings, batch if "batch" in own else 1, searching))
    if save_folding:
        if (folds := appraisals[0].folding) is None:
            raise InputError("--save-folding applies only to an FPGA")
        with replacing(save_folding) as scratch:
            scratch.write_text(to_yaml(folding_file(shapes, folds)), encoding="utf-8")
    report = estimate_report(model, shapes, appraisals, blocks, drawn=html is not None)
    if html:
        from sim.replay.report_page import write_report

        write_report(report, html)
    if as_json:
        print_json(report.figures)
    else:
        print_report(report)
    for path in filter(None, (save_folding, html)):
        messages.print(f"Wrote {path}")
