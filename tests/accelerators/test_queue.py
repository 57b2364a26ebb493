import numpy as np
import pytest
import simpy

from accelerators.queue import DROPPED, Queues, Service, WindowCost

SERVICE = Service(WindowCost(70, 40, 1e-6), WindowCost(130, 130, 3e-6), idle_w=2.0)


def plain_queue(ready, fine, capacity):
    """One SimPy process a window, at a SimPy resource."""
    env, outcome = simpy.Environment(), {}
    device = simpy.Resource(env)

    def window(index):
        yield env.timeout(int(ready[index]))
        for _ in range(4):  # a window that starts or ends at this instant does so first
            yield env.timeout(0)
        if device.count and len(device.queue) >= capacity:
            outcome[index] = (DROPPED, DROPPED)
            return
        stage = SERVICE.fine if fine[index] else SERVICE.coarse
        with device.request() as turn:
            yield turn
            outcome[index] = (env.now, env.now + stage.latency_ns)
            yield env.timeout(stage.interval_ns)

    for index in range(len(ready)):
        env.process(window(index))
    env.run()
    return [outcome[index] for index in range(len(ready))]


@pytest.mark.parametrize("capacity", [0, 1, 5])
def test_the_kernel_equals_a_simpy_resource_however_calls_are_batched(capacity):
    rng = np.random.default_rng(capacity)
    vehicle, fine = rng.integers(0, 3, 900), rng.random(900) < 0.3
    ready = np.cumsum(rng.choice([10, 20, 30], 900))
    queues = Queues(SERVICE, 3, capacity)
    batches = np.split(np.arange(900), [0, 1, 200, 650])
    start, done = np.hstack(
        [queues.serve(vehicle[part], ready[part], fine[part]) for part in batches]
    )
    totals = queues.totals(end_ns=10**9)
    for owner in range(3):
        own = vehicle == owner
        assert list(zip(start[own], done[own], strict=True)) == plain_queue(
            ready[own], fine[own], capacity
        )
        served = own & (start != DROPPED)
        assert totals["dropped"][owner] == own.sum() - served.sum() > 0
        assert totals["queueing_ns"][owner] == (start - ready)[served].sum()
        assert totals["longest_queueing_ns"][owner] == (start - ready)[served].max()
        working, busy_s = np.where(fine[served, None], [3e-6, 130e-9], [1e-6, 40e-9]).sum(axis=0)
        assert totals["energy_j"][owner] == pytest.approx(working + 2 * (1 - busy_s), abs=1e-12)
