import pytest
import torch

from tests.twins.can_ids.random_models import random_model, random_windows
from twins.can_ids.encoding import pixels
from twins.can_ids.network import Bnn
from twins.can_ids.training import fast_forward


@pytest.mark.parametrize(
    ("planes", "bits", "training"), [(1, 1, True), (3, 2, True), (1, 4, False)]
)
def test_outputs_and_gradients_equal_brevitas(planes, bits, training):
    network = Bnn.of(random_model(1, (5, 7, 6, 9, 8), planes, coarse_bits=bits)).train(training)
    windows = random_windows(0, 16, planes)
    features = fast_forward.trunk(network, windows)
    ours = fast_forward.coarse(network, features), fast_forward.fine(network, features)
    theirs = network(torch.from_numpy(pixels(windows)).float())
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    if not training:
        return
    gradients = [
        torch.autograd.grad(sum((each**3).sum() for each in outputs), list(network.parameters()))
        for outputs in (ours, theirs)
    ]
    assert gradients[1][0].abs().max() > 0.01
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)
