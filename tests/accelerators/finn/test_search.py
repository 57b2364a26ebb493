from itertools import pairwise

import pytest

from accelerators.devices import read_device
from accelerators.estimate import appraise, estimate
from accelerators.finn.folding import fold_layers, folding_file
from accelerators.finn.pipeline import Design
from accelerators.finn.search import fold_for
from accelerators.networks import read_network
from accelerators.settings import AcceleratorSettings
from accelerators.shapes import LayerShape, Shapes
from foundation.errors import InputError
from tests.accelerators.finn.cases import random_design

ZEDBOARD = read_device(AcceleratorSettings())


def test_the_search_halves_the_papers_latency_on_the_zedboard():
    shapes = read_network("ch-pruned")
    found = appraise(shapes, AcceleratorSettings(latency=31_500), searching=True)
    assert found.estimate.fine.latency_ns <= 63_000 / 2
    assert found.estimate.figures["luts"] < found.front[0].luts <= 53_200
    for faster, slower in pairwise(found.front):
        assert faster.latency < slower.latency and faster.luts > slower.luts
    for point in found.front:
        assert point.brams <= 280
        assert fold_layers(shapes, folding_file(shapes, point.folding).layers) == point.folding
        assert Design(shapes, point.folding).latency == point.latency


@pytest.mark.parametrize("name", ["original", "ch-pruned", "sa-pruned"])
def test_the_default_folding_meets_its_latency_and_a_looser_one_saves_area(name):
    shapes = read_network(name)
    usual = estimate(shapes, AcceleratorSettings())
    relaxed = estimate(shapes, AcceleratorSettings(latency=400_000))
    assert usual.fine.latency_ns <= 60_000 < relaxed.fine.latency_ns <= 400_000
    assert relaxed.figures["luts"] < usual.figures["luts"] and usual.figures["share_of_device"] <= 1


def test_a_small_device_gets_a_slower_design_that_fits():
    small = ZEDBOARD.model_copy(update={"luts": 9000})
    design = fold_for(read_network("ch-pruned"), small, 3000)
    assert small.fits(design) and design.latency > 3000


@pytest.mark.parametrize("seed", range(4))
def test_other_networks_fold_too(seed):
    assert ZEDBOARD.fits(fold_for(random_design(seed).shapes, ZEDBOARD, 1000))


def test_a_network_whose_weights_cannot_fit_is_refused():
    with pytest.raises(InputError, match="does not fit Zedboard"):
        estimate(Shapes((LayerShape("wide", 1, 1, 4096, 4096),)), AcceleratorSettings())
