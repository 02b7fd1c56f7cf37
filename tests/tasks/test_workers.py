"""Two real workers on loopback."""

import json

import pandas
import pytest
import torch

from tests.helpers import ROOT, run_python
from tests.tables import communities

TORCHRUN = "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"
TORCHRUN += "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
RUNS = ["nodes", "sharded", "uneven", "search", "whole", "graphs", "links", "embeddings"]


def test_two_workers_have_the_gradients_and_the_predictions_of_one(tmp_path):
    script = str(ROOT / "tests/tasks/worker_steps.py"), str(tmp_path)
    run_python(*script)
    run_python(*TORCHRUN, *script)
    alone, *team = (torch.load(tmp_path / f"{name}.pt") for name in ("0-of-1", "0-of-2", "1-of-2"))
    assert list(alone) == RUNS and len(alone["uneven"][0]) == 23  # of 3 or 4 nodes each
    for worker in team:
        for name, (steps, predictions, held) in alone.items():
            assert all(step.abs().sum() > 0 for step in steps)
            torch.testing.assert_close(
                {name: worker[name][:2]}, {name: (steps, predictions)}, atol=1e-4, rtol=1e-3
            )
            assert worker[name][2] == (held and held // 2)


# As on two machines, the first worker does not count the other's death as a restart.
KILLS_ONE_WORKER_ONCE = """
import os, signal
from edgewise.cli import main
from edgewise.tasks import checkpoint, workers

restarts = os.environ["TORCHELASTIC_RESTART_COUNT"]
os.environ["TORCHELASTIC_RESTART_COUNT"] = restarts if os.environ["RANK"] == "1" else "0"

def save_or_die(self):
    if (workers.rank(), restarts, self._trials[0].epoch) == (1, "0", 3):
        os.kill(os.getpid(), signal.SIGKILL)
    save(self)

save = checkpoint.Checkpoint.save_if_due
checkpoint.Checkpoint.save_if_due, checkpoint.SECONDS = save_or_die, 0
main()
"""


@pytest.mark.skipif(torch.cuda.device_count() == 1, reason="two workers would need two GPUs")
def test_a_killed_workers_run_resumes_and_finishes(tmp_path):
    for name, frame in zip(("nodes", "edges"), communities(), strict=True):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "train.py").write_text(KILLS_ONE_WORKER_ONCE)
    options = [f"--{name}={tmp_path / name}.csv" for name in ("nodes", "edges")]
    options += [
        "--target=team",
        "--model=gat",
        "--epochs=8",
        "--shard",
        f"--out={tmp_path / 'run'}",
    ]
    said = run_python(
        *TORCHRUN, "--max-restarts=1", str(tmp_path / "train.py"), "train", *options
    ).stdout
    assert said.count("Resuming after") == said.count("Wrote the model") == 1
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert (metrics["workers"], metrics["epochs"], metrics["sampled"]) == (2, 8, True)
    assert len(pandas.read_csv(tmp_path / "run/predictions.csv")) == 150
