import os
import subprocess
import sys
from pathlib import Path

import pytest

TOOLS = Path(sys.executable).parent
FLAGS = ["sample", "--model", "fashion", "--steps", 3, "--first", 5, "--count", 8, "--quiet"]


def launch(ddim, *words):
    subprocess.run(
        list(map(str, words)), cwd=ddim.folder, check=True, env=os.environ | {"PATH": f"{TOOLS}:{os.environ['PATH']}"}
    )


def same_files(folder, *pairs):
    return all((folder / a).read_bytes() == (folder / b).read_bytes() for a, b in pairs)


@pytest.mark.parametrize(("eta", "form"), [(0, "npy"), (1, "npy"), (1, "npz")])
def test_three_shards_under_mpirun_give_the_bytes_of_one_process(ddim, tmp_path, eta, form):
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--host", "localhost:3", "-n", 3]
    launch(ddim, *mpirun, *ddim.command(*FLAGS, "--eta", eta, "--shard", "auto", "--out", f"a.{form}"))
    ddim.json("merge", *(f"a.{i}-of-3.{form}" for i in (2, 0, 1)), "--out", f"merged.{form}")
    ddim.json(*FLAGS, "--eta", eta, "--out", f"one.{form}")
    assert same_files(tmp_path, (f"merged.{form}", f"one.{form}"), (f"merged.{form}.json", f"one.{form}.json"))


def test_shards_under_gnu_parallel_share_a_folder(ddim, tmp_path):
    launch(
        ddim,
        "parallel",
        "--will-cite",
        "-j3",
        *ddim.command(*FLAGS, "--out", "shared/", "--shard", "{}/3"),
        ":::",
        0,
        1,
        2,
    )
    ddim.json(*FLAGS, "--out", "one/")
    names = sorted(path.name for path in (tmp_path / "shared").iterdir())
    assert len(names) == 8 and same_files(tmp_path, *((f"shared/{name}", f"one/{name}") for name in names))


ARRAY = {
    "SLURM_ARRAY_TASK_ID": 5,
    "SLURM_ARRAY_TASK_MIN": 1,
    "SLURM_ARRAY_TASK_MAX": 7,
    "SLURM_ARRAY_TASK_STEP": 2,
    "SLURM_ARRAY_TASK_COUNT": 4,
}
SRUN = {"SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 2}


def environment(variables):
    return {name: str(value) for name, value in variables.items()}


@pytest.mark.parametrize(
    ("variables", "share"),
    [
        (ARRAY | {"SLURM_PROCID": 0, "SLURM_NTASKS": 2}, "2-of-4"),
        (SRUN, "1-of-2"),
        (ARRAY | SRUN, "5-of-8"),
        (SRUN | {"RANK": 3, "WORLD_SIZE": 4}, "3-of-4"),
        ({"PMI_RANK": 0, "PMI_SIZE": 2}, "0-of-2"),
    ],
)
def test_auto_asks_the_launcher(ddim, variables, share):
    assert ddim.json(*FLAGS, "--shard", "auto", "--out", "a.npy", env=environment(variables))["files"] == [
        f"a.{share}.npy"
    ]


def test_an_unclear_share_is_refused_and_an_empty_one_is_not(ddim):
    ddim.refuses(*FLAGS, "--shard", "auto", status=2, saying="found no Slurm", env={})
    ddim.refuses(
        *FLAGS, "--shard", "auto", status=2, saying="evenly", env=environment(ARRAY | {"SLURM_ARRAY_TASK_MAX": 20})
    )
    ddim.refuses(*FLAGS, "--shard", "3/3", status=2, saying="from 0 to 2")
    assert ddim.json(*FLAGS, "--shard", "0/20", "--out", "a.npy")["files"] == []


def test_merge_names_what_is_missing_doubled_or_different(ddim):
    for i in range(3):
        ddim.json(*FLAGS, "--shard", f"{i}/3", "--out", "a.npy")
    ddim.json(*FLAGS, "--shard", "1/3", "--eta", 1, "--out", "b.npy")
    a, b, c = (f"a.{i}-of-3.npy" for i in range(3))
    cases = {
        (b, c): "images 5 to 6 are missing",
        (a, c): "images 7 to 9 are missing",
        (a, b): "images 10 to 12 are missing",
    }
    cases |= {(a, b, b, c): "images 7 to 9 are doubled", (a, "b.1-of-3.npy", c): "eta 1.0, not 0.0"}
    for parts, message in cases.items():
        ddim.refuses("merge", *parts, "--out", "all.npy", saying=message)
