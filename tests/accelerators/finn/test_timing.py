import json

import pytest

from accelerators.finn.blocks import MatrixUnit, ParallelWindow, Window
from accelerators.finn.folding import Fold, read_folding
from accelerators.finn.pipeline import Design, Pipeline, sized_design
from accelerators.networks import read_network
from accelerators.shapes import LayerShape, Shapes
from tests.accelerators.finn.cases import MEASURED, random_design, stored_cases, summarise

ORIGINAL = read_network("original").single_stage()


def test_every_case_agrees_with_the_cycles_measured_on_finns_rtl():
    measured, cases = json.loads(MEASURED.read_text()), stored_cases()
    assert measured.keys() == {"recipe", *cases}
    for name, case in cases.items():
        assert summarise(case, case.modelled()) == measured[name], name


@pytest.mark.parametrize(
    ("style", "layer", "simd", "cycles"),
    [
        (Window, 0, 1, 5280),
        (ParallelWindow, 0, 1, 2450),
        (Window, 1, 48, 1344),
        (Window, 1, 12, 5370),
        (Window, 2, 8, 4154),
        (Window, 3, 2, 4370),
        (Window, 4, 1, 1730),
    ],
)
def test_the_papers_windows_take_their_measured_cycles(style, layer, simd, cycles):
    window = style(ORIGINAL.layers[layer], simd)
    pipeline = Pipeline(window.beats[0])
    output = pipeline.add(window, 0)
    assert pipeline.run(idle=0)[output][-1] + 1 == cycles


def test_a_public_vivado_build_is_predicted():
    """ArthurEly/finn's build of FINN's cybersecurity example: 208 and 72 cycles, 22 36-Kib RAMs."""
    layers = [LayerShape("0", 1, 1, 600, 64, weight_bits=2, output_bits=2)]
    for name, outputs, bits in (("1", 64, 2), ("2", 64, 2), ("3", 1, 1)):
        layers.append(layers[-1].then(name, outputs, weight_bits=2, output_bits=bits))
    folds = ((16, 40, 32), (1, 64, 0), (1, 64, 0), (1, 1, 0))
    design = Design(Shapes(tuple(layers)), tuple(Fold(pe=p, simd=s, fifo=f) for p, s, f in folds))
    assert design.latency == pytest.approx(208, rel=0.05)
    assert design.interval == pytest.approx(72, rel=0.05)
    assert design.area.brams == 2 * 22


def original(**fifos):
    folds = ((48, 3), (12, 108), (8, 96), (6, 72), (64, 6), (5, 3))
    return tuple(Fold(pe=p, simd=s, parallel_window=p == 48, **fifos) for p, s in folds)


def test_without_fifos_blocks_stall_and_the_interval_grows():
    roomy, tight = (
        sized_design(ORIGINAL, original()),
        Design(ORIGINAL, original(fifo=0, window_fifo=0)),
    )
    slowest = max(placed.block.cycles for placed in roomy.pipeline.blocks)
    assert slowest <= roomy.interval < 1.01 * slowest
    assert tight.interval > 1.15 * slowest
    assert tight.latency > roomy.latency

    def stalled(design):
        return sum(
            one.stalled for one in design.activity if isinstance(one.placed.block, MatrixUnit)
        )

    assert stalled(roomy) == 0 < stalled(tight)


def test_sized_fifos_are_as_fast_as_unlimited_ones():
    sized = sized_design(ORIGINAL, original())
    assert all(fold.fifo for fold in sized.folding)
    assert sized.latency <= Design(ORIGINAL, original()).latency


@pytest.mark.parametrize("seed", range(4))
def test_a_matrix_units_time_is_all_accounted_for(seed):
    for one in random_design(seed).activity:
        if isinstance(unit := one.placed.block, MatrixUnit):
            unexplained = one.end - one.start - unit.cycles - unit.stages
            assert 0 <= unexplained <= one.starved + one.stalled


def test_the_heads_run_side_by_side():
    shapes = read_network("ch-pruned")
    both = sized_design(shapes, read_folding("ch-pruned", shapes))
    alone = sized_design(shapes.single_stage(), read_folding("ch-pruned", shapes.single_stage()))
    assert both.latency == alone.latency + 1  # the broadcaster's register
    assert both.coarse_latency < 0.7 * both.latency
    assert alone.coarse_latency == alone.latency
