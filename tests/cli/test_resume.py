import random
import signal
import subprocess
import time

import numpy as np
import pytest

KILLS = 20


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def images_finished(folder):
    checksums = list(folder.glob(".*.part/checksums"))
    return len(checksums[0].read_bytes().replace(b"\0", b"")) // 16 if checksums else len(list(folder.glob("*/*.png")))


def stop_after_more_images(ddim, words, folder, number, delay=0.0):
    """Returns how many images were finished when the run ended."""
    before = images_finished(folder)
    process = subprocess.Popen(ddim.command(*words, "--quiet"), cwd=ddim.folder, stderr=subprocess.DEVNULL)
    while process.poll() is None and images_finished(folder) == before:
        time.sleep(0.001)
    time.sleep(delay)
    process.send_signal(number)
    assert process.wait(60) in (-signal.SIGKILL, 128 + number), "the run ended before it could be stopped"
    return images_finished(folder)


@pytest.mark.parametrize("name", ["a.npz", "a/"])
def test_a_run_killed_at_random_moments_ends_as_an_unbroken_one(ddim, tmp_path, name):
    flags = ["sample", "--model", "fashion", "--steps", 2, "--eta", 1, "--count", 900, "--batch", 1]
    moments = random.Random(0)
    for _ in range(KILLS):
        finished = stop_after_more_images(
            ddim,
            [*flags, "--threads", 1, "--out", f"broken/{name}"],
            tmp_path / "broken",
            signal.SIGKILL,
            moments.uniform(0, 0.02),
        )
        assert not (tmp_path / "broken/a.npz").exists()
    assert ddim.json(*flags, "--threads", 2, "--out", f"broken/{name}")["made"] == 900 - finished
    ddim.json(*flags, "--threads", 2, "--out", f"unbroken/{name}")
    assert files_in(tmp_path / "broken") == files_in(tmp_path / "unbroken")


def test_an_interrupted_array_keeps_its_whole_rows_and_its_settings(ddim, tmp_path):
    uncounted = ["sample", "--steps", 2, "--threads", 1, "--out", "out/a.npy"]
    flags = [*uncounted, "--count", 300]
    finished = stop_after_more_images(ddim, flags, tmp_path / "out", signal.SIGINT)
    ddim.refuses(*flags, "--seed", 1, saying="the unfinished out/a.npy was made with seed 0, not 1")
    with (tmp_path / "out/.a.npy.part/rows.npy").open("r+b") as rows:
        rows.seek(200)
        rows.write(b"damage")
    assert ddim.json(*flags)["made"] == 300 - finished + 1
    assert np.array_equal(np.load(tmp_path / "out/a.npy"), ddim.array("--steps", 2, "--count", 300))

    assert ddim.json(*flags)["made"] == 0
    ddim.refuses(*flags, "--eta", 1, saying="was made with eta 0.0, not 1.0")
    ddim.refuses(*uncounted, "--count", 5, saying="--count 300, not 5")
    np.save(tmp_path / "out/a.npy", np.ones(3))
    ddim.refuses(*flags, saying="exists")
    (tmp_path / "out/a.npy").unlink()
    assert ddim.json(*uncounted, "--count", 2, "--eta", 1)["made"] == 2


def test_a_picture_that_is_cut_short_is_made_again(ddim, tmp_path):
    flags = ["sample", "--steps", 2, "--count", 3, "--out", "a/"]
    ddim.json(*flags)
    before = ddim.contents()
    for index, length in [(0, -5), (2, 0)]:
        path = tmp_path / f"a/0-00000{index}.png"
        path.write_bytes(path.read_bytes()[:length])
    assert ddim.json(*flags)["made"] == 2 and ddim.contents() == before


FILL_THEN_GROW = """
mount -t tmpfs -o size=160k none disk || exit 99
"$@" 2> full.txt; echo $? > status.txt
mount -o remount,size=9m disk && "$@" --json > resumed.json && cp -r disk kept
"""


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a/"])
def test_a_full_disk_loses_nothing(ddim, tmp_path, name):
    flags = ["sample", "--steps", 2, "--count", 120]
    (tmp_path / "disk").mkdir()
    command = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        FILL_THEN_GROW,
        "sh",
        *ddim.command(*flags, "--out", f"disk/{name}"),
    ]
    subprocess.run(command, cwd=tmp_path, check=False)
    if not (tmp_path / "status.txt").exists():
        pytest.skip("this machine does not allow a small file system to be mounted")
    assert (tmp_path / "status.txt").read_text() == "1\n" and "No space left" in (tmp_path / "full.txt").read_text()
    assert '"made":120' not in (tmp_path / "resumed.json").read_text()
    ddim.json(*flags, "--out", f"unbroken/{name}")
    assert files_in(tmp_path / "kept") == files_in(tmp_path / "unbroken")
