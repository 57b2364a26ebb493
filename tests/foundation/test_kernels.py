import subprocess
import sys

import numpy as np
from scipy import stats

from foundation.kernels import normal, random_bits, uniform
from foundation.randomness import stream_keys


def test_bits_are_the_published_splitmix64_sequence():
    drawn = [random_bits(np.uint64(1234567), counter) for counter in range(3)]
    assert drawn == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_draws_follow_their_distributions_and_streams_are_unrelated():
    first, second = stream_keys(1, "test", ["car/0", "car/1"])
    flat = [uniform(first, counter) for counter in range(4000)]
    bell = [normal(second, counter) for counter in range(4000)]
    assert stats.kstest(flat, "uniform").pvalue > 0.01
    assert stats.kstest(bell, "norm").pvalue > 0.01
    assert abs(np.corrcoef(flat, bell)[0, 1]) < 0.05


def test_a_cache_that_names_a_renamed_type_is_made_again(tmp_path):
    for name in ("Before", "After"):
        (tmp_path / "upgraded.py").write_text(f"""
from typing import NamedTuple
from foundation.kernels import kernel
class {name}(NamedTuple):
    value: int
@kernel
def double(given):
    return 2 * given.value
print(double({name}(21)))
""")
        program = f"import sys; sys.path.append({str(tmp_path)!r}); import upgraded"
        assert subprocess.check_output([sys.executable, "-c", program]) == b"42\n"
