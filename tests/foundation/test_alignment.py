import numpy as np
import pytest

from foundation.alignment import aligned_copy, aligned_zeros


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.uint64])
def test_arrays_start_on_a_cache_line(dtype):
    for rows in range(1, 40):
        turned = np.arange(3 * rows, dtype=dtype).reshape(3, rows).T
        copy, zeros = aligned_copy(turned), aligned_zeros(rows, 3, dtype=dtype)
        np.testing.assert_array_equal(copy, turned, strict=True)
        np.testing.assert_array_equal(zeros, np.zeros_like(turned), strict=True)
        assert copy.flags.c_contiguous
        assert copy.ctypes.data % 64 == zeros.ctypes.data % 64 == 0
