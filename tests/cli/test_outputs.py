import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from references import Tiny, save_script

QUICK = ("--steps", 3)


def pixels_of(samples, low=-1, high=1):
    return (
        np.clip(np.round((samples - low) * np.float32(255 / (high - low))), 0, 255)
        .astype(np.uint8)
        .transpose(0, 2, 3, 1)
    )


def test_grid_folder_and_array_hold_the_same_images(ddim, tmp_path):
    flags = [*QUICK, "--seed", 7, "--first", 41, "--count", 3]
    expected = pixels_of(ddim.array(*flags))[..., 0]
    assert ddim.json("sample", *flags)["files"] == ["outputs/samples.png"]
    ddim.json("sample", *flags, "--out", "a folder/")
    grid = np.array(Image.open(tmp_path / "outputs/samples.png"))
    assert grid.shape == (58, 58)
    for i, (top, left) in enumerate([(0, 0), (0, 30), (30, 0)]):
        assert np.array_equal(grid[top : top + 28, left : left + 28], expected[i])
        assert np.array_equal(Image.open(tmp_path / f"a folder/7-0000{41 + i}.png"), expected[i])


def test_one_colour_image_follows_the_range_and_names_no_private_path(ddim, tmp_path):
    flags = [*QUICK, "--model", save_script(Tiny(), tmp_path / "modèle.pt"), "--count", 1, "--range", "0,1"]
    samples = ddim.array(*flags)
    assert samples.min() == 0 and samples.max() == 1
    ddim.json("sample", *flags, "--out", "one.PNG")
    image = Image.open(tmp_path / "one.PNG")
    assert np.array_equal(image, pixels_of(samples, 0, 1)[0])
    assert json.loads(image.text["ddim"])["settings"]["model"]["name"] == "modèle.pt"
    assert str(tmp_path) not in image.text["ddim"]


def test_a_folder_gets_only_its_missing_images(ddim, tmp_path):
    flags = ["sample", *QUICK, "--out", "out/"]
    ddim.json(*flags, "--count", 5)
    (tmp_path / "out/notes.txt").write_text("mine")
    before = ddim.contents()
    for index in (1, 3):
        (tmp_path / f"out/0-00000{index}.png").unlink()
    assert ddim.json(*flags, "--count", 5)["made"] == 2
    assert ddim.contents() == before
    ddim.refuses(*flags, "--eta", 0.5, "--first", 5, saying="was made with eta 0.0, not 0.5")
    assert ddim.json(*flags, "--eta", 0.5, "--seed", 1, "--count", 1)["made"] == 1
    assert ddim.json(*flags, "--eta", 0.5, "--count", 5, "--overwrite")["made"] == 5


def test_only_its_own_pictures_are_replaced_freely(ddim, tmp_path):
    Image.new("L", (4, 4)).save(tmp_path / "photo.png")
    np.save(tmp_path / "data.npy", np.ones(3))
    for name in ("photo.png", "data.npy"):
        ddim.refuses("sample", *QUICK, "--out", name, saying="--overwrite")
    ddim.json("sample", *QUICK, "--out", "photo.png", "--overwrite")
    ddim.json("sample", *QUICK, "--out", "photo.png", "--count", 1)
    assert Image.open(tmp_path / "photo.png").size == (28, 28)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_terminal_shows_progress_and_an_interrupt_leaves_no_picture(ddim, tmp_path, number):
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        ddim.command("sample", "--sampler", "ddpm", "--count", 500), cwd=tmp_path, stderr=terminal
    )
    os.close(terminal)
    shown, deadline = b"", time.monotonic() + 60
    while b"left" not in shown and time.monotonic() < deadline:
        shown += os.read(screen, 1000)
    process.send_signal(number)
    assert process.wait(60) == 128 + number
    assert b"%" in shown and ddim.contents() == {}


@pytest.mark.parametrize("flags", [[], ["--engine", "libtorch"], ["--model", "absent.pt"]])
def test_a_run_leaves_nothing_in_shared_memory(ddim, tmp_path, flags):
    start = time.time() - 1
    with subprocess.Popen(ddim.command("sample", *QUICK, *flags), cwd=tmp_path) as process:
        pass
    assert [path for path in Path("/dev/shm").glob(f"*_{process.pid}_*") if path.stat().st_mtime > start] == []


def test_off_a_terminal_there_is_no_bar(ddim):
    result = ddim.run("sample", "--steps", 20)
    assert result.stdout == "" and result.stderr.startswith("ddim: wrote 16 images") and "\r" not in result.stderr
    assert ddim.run("sample", *QUICK, "--quiet", "--out", "a.png").stderr == ""


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
def test_messages_that_cannot_be_written_change_nothing(ddim, tmp_path, redirection):
    def status(*words):
        return subprocess.call(["sh", "-c", f'exec "$@" {redirection}', "sh", *ddim.command(*words)], cwd=tmp_path)

    assert [status("sample", *flags) for flags in ([*QUICK, "--out", "a.npy"], ["--steps", 0])] == [0, 2]
    assert np.array_equal(np.load(tmp_path / "a.npy"), ddim.array(*QUICK))


def test_samples_that_blow_up_are_reported(ddim, tmp_path):
    flags = [*QUICK, "--model", save_script(Tiny(), tmp_path / "m.pt"), "--count", 2]
    for clip, blown_up in [("none", True), ("rederive", False)]:
        for command in ("sample", "compare"):
            ddim.json(command, *flags, "--clip", clip)
            assert ("blew up" in ddim.stderr) == blown_up
