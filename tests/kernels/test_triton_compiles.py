"""Without a GPU, the interpreter shows that the kernels are right. This shows that they compile."""

import pytest

from tests.helpers import run_python


@pytest.mark.parametrize("capability", [80, 90])
def test_every_kernel_compiles_without_atomics(capability):
    pytest.importorskip("triton")
    result = run_python("-m", "tests.kernels.compile_triton", capability, TRITON_INTERPRET=None)
    assert result.returncode == 0, result.stderr
    assert set(result.stdout.split()) == {
        "_weighted_sum", "_edge_dot", "_extreme", "_extreme_backward", "_statistics", "_weights",
        "_attend", "_backward_at_targets", "_backward_at_sources", "sums", "extremes", "softmaxes",
    }  # fmt: skip
