import shutil

from tests.helpers import ROOT, run_python

PROGRAM = """if True:
    import logging, torch, edgewise as ew
    logging.basicConfig()
    logging.getLogger("edgewise.compile").setLevel(logging.INFO)
    print(ew.aggregate(ew.Graph([0], [1], 2), torch.tensor([1.0, 10])).tolist())
"""


def compiles(**options):
    result = run_python("-c", PROGRAM, **options)
    assert result.stdout == "[0.0, 1.0]\n", result.stderr
    return "compiling _weighted_sum" in result.stderr


def test_a_second_process_compiles_nothing(tmp_path):
    assert [compiles(NUMBA_CACHE_DIR=tmp_path) for _ in range(2)] == [True, False]


def test_a_read_only_install_works(tmp_path):
    """A file stands where each folder would be made, which stops even root."""
    source, blocked = tmp_path / "site", tmp_path / "blocked"
    shutil.copytree(ROOT / "src", source, ignore=shutil.ignore_patterns("__pycache__"))
    (source / "edgewise/_kernels/cpu/__pycache__").touch()
    blocked.touch()

    def with_home(home):
        return compiles(source=source, HOME=home, XDG_CACHE_HOME=None, NUMBA_CACHE_DIR=None)

    assert with_home(blocked)
    assert [with_home(tmp_path / "home") for _ in range(2)] == [True, False]
