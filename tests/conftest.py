import os
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

import edgewise as ew

settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, suppress_health_check=HealthCheck
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--share", default="0/1", help="I/N runs every Nth test, from the Ith")


def pytest_collection_modifyitems(config, items):
    place, count = map(int, config.getoption("share").split("/"))
    items[:] = items[place::count]


def _run_on(name):
    if name == "triton" and not find_spec("triton"):
        pytest.skip("Triton is not installed")
    with ew.backend(name):
        yield torch.device("cuda" if name != "numba" and torch.cuda.is_available() else "cpu")


@pytest.fixture(params=["reference", "numba", "triton"])
def device(request):
    """Runs a test on each back end, and gives the device for its tensors."""
    yield from _run_on(request.param)


@pytest.fixture(params=["numba", "triton"])
def kernel_device(request):
    """As `device`, without the reference."""
    yield from _run_on(request.param)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def _one_thread_above_the_layers(request, monkeypatch):
    """Threads matter to the kernels' tests. Elsewhere they only crowd the other workers."""
    threads = torch.get_num_threads()
    if request.path.parent.name not in ("kernels", "ops", "graph", "nn"):
        monkeypatch.setenv("OMP_NUM_THREADS", "1")
        torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def data_folder():
    folder = os.environ.get("EDGEWISE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("EDGEWISE_DATA does not name the folder of real data")
    return Path(folder)
