"""Runs that want one output, and files of the user's own that are in the way."""

import json
import os
import random
import signal
import subprocess
import time

import numpy as np
import pytest
from PIL import Image

QUICK = ("--steps", 2, "--count", 2)
COMPARE = ("compare", "--no-full-ddpm", "--count", 1, "--eta-steps", 1, "--steps")


def start(ddim, *words, **options):
    return subprocess.Popen(ddim.command(*words), cwd=ddim.folder, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def published(path):
    """The settings and bytes of each file of an output."""
    if path.suffix == ".npy" and path.exists():
        return {path.name: (json.loads(path.with_suffix(".npy.json").read_text())["settings"], path.read_bytes())}
    pictures = sorted(path.glob("*.png")) if path.is_dir() else [path] * path.exists()
    return {file.name: (json.loads(Image.open(file).text["ddim"])["settings"], file.read_bytes()) for file in pictures}


@pytest.mark.parametrize("name", ["a.npy", "a/", "a.png"])
def test_runs_that_are_started_stopped_and_killed_publish_only_whole_results(ddim, tmp_path, without_locks, name):
    def flags(steps, folder):
        return ["sample", "--count", 40, "--steps", steps, "--threads", 1, "--out", f"{folder}/{name}"]

    for steps in (2, 3, 4):
        ddim.json(*flags(steps, steps))
    unbroken = {steps: published(tmp_path / str(steps) / name) for steps in (2, 3, 4)}

    def check():
        files = published(tmp_path / "shared" / name)
        assert all(unbroken[settings["steps"]][file] == (settings, data) for file, (settings, data) in files.items())
        assert len({settings["steps"] for settings, _ in files.values()}) <= 1
        return files

    chance, checked = random.Random(name), 0
    for _ in range(4):
        runs = []
        for steps in chance.sample([2, 3, 4], chance.choice([2, 3])):
            overwrite = ["--overwrite"] * (chance.random() < 0.7)
            runs.append(start(ddim, *flags(steps, "shared"), *overwrite, env=os.environ | without_locks))
            time.sleep(chance.uniform(0, 0.2))
        for _ in range(6):
            time.sleep(chance.uniform(0, 0.3))
            numbers = [signal.SIGSTOP, signal.SIGCONT] * 2 + [signal.SIGKILL, signal.SIGINT]
            chance.choice(runs).send_signal(chance.choice(numbers))
        for run in runs:
            run.send_signal(signal.SIGCONT)
        for run in runs:
            messages = run.communicate(timeout=300)[1]
            assert run.returncode in (0, 130, -signal.SIGINT, -signal.SIGKILL) or "--overwrite" in messages, messages
        checked += len(check())
    ddim.json(*flags(3, "shared"), "--overwrite")
    assert checked > 0 and check() == unbroken[3]
    assert list((tmp_path / "shared").rglob(".*")) == []


@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
def test_a_second_run_waits_for_the_first(ddim, tmp_path, without_locks, overwrite):
    flags = ["sample", "--count", 60, "--steps", 5, "--out", "a.npy", "--seed"]
    first = start(ddim, *flags, 1, env=os.environ | without_locks)
    wait_until((tmp_path / ".a.npy.part/checksums").exists)
    first.send_signal(signal.SIGSTOP)
    second, third = (start(ddim, *flags, 2, *overwrite, env=os.environ | without_locks) for _ in range(2))
    assert all(f"waiting for process {first.pid}" in run.stderr.readline() for run in (second, third))
    third.send_signal(signal.SIGTERM)
    assert third.wait(60) == 128 + signal.SIGTERM
    first.send_signal(signal.SIGCONT)
    assert (first.wait(300), second.wait(300)) == (0, 0 if overwrite else 1)
    assert np.array_equal(
        np.load(tmp_path / "a.npy"), ddim.array("--count", 60, "--steps", 5, "--seed", 1 + len(overwrite))
    )


@pytest.mark.parametrize("text", ["mine\n", "[1]", '{"settings": 3}'])
def test_a_file_of_the_users_in_the_place_of_a_record(ddim, tmp_path, text):
    (tmp_path / "a.npy.json").write_text(text)
    ddim.refuses("sample", *QUICK, "--out", "a.npy", saying="a.npy.json exists and ddim did not write it")
    np.save(tmp_path / "a.npy", np.random.default_rng(0).uniform(-1, 1, (2, 1, 28, 28)))
    for words in (["sample", "--noise", "a.npy", *QUICK], ["edit", "a.npy", *QUICK], ["eval", "a.npy"]):
        ddim.json(*words)
    assert (tmp_path / "a.npy.json").read_text() == text


def test_a_file_that_appears_during_the_work_is_kept(ddim, tmp_path):
    flags = ["sample", "--count", 60, "--steps", 5, "--out"]
    for name in ("a.npy", "a.png"):
        run = start(ddim, *flags, name)
        wait_until(lambda name=name: (tmp_path / (".a.npy.part" if name == "a.npy" else ".a.png.claim")).exists())
        time.sleep(0.05)
        (tmp_path / name).write_text("mine")
        run.wait(300)
        assert [path.read_text() for path in tmp_path.rglob(name) if path.stat().st_size == 4] == ["mine"]
    assert ddim.json(*flags, "a.npy", "--overwrite")["made"] == 0


def test_a_finished_array_does_not_clear_away_an_unfinished_one_of_other_settings(ddim, tmp_path):
    flags = ["sample", "--count", 100, "--out", "a.npy", "--steps"]
    ddim.json(*flags, 1)
    run = start(ddim, *flags, 5, "--overwrite")
    wait_until(lambda: any(path.stat().st_size for path in tmp_path.glob(".a.npy.part/checksums")))
    run.kill()
    assert ddim.json(*flags, 1)["made"] == 0
    assert ddim.json(*flags, 5, "--overwrite")["made"] < 100


def test_a_default_picture_is_kept_and_a_named_one_replaced(ddim, tmp_path):
    picture, earlier = tmp_path / "outputs/samples.png", tmp_path / "outputs/earlier"
    for _ in range(2):
        ddim.json("sample", *QUICK)
    first = picture.read_bytes()
    assert not earlier.exists()
    ddim.json("sample", *QUICK, "--seed", 1)
    assert (earlier / "1/samples.png").read_bytes() == first and "outputs/earlier/1/" in ddim.stderr
    Image.open(picture).rotate(90).save(picture)
    edited = picture.read_bytes()
    ddim.json("sample", *QUICK, "--seed", 1)
    assert (earlier / "2/samples.png").read_bytes() == edited
    ddim.json("sample", *QUICK, "--seed", 2, "--overwrite")
    ddim.json("sample", *QUICK, "--out", "outputs/samples.png")
    assert picture.read_bytes() == first and not (earlier / "3").exists()


def test_results_of_compare_are_kept_if_they_differ_or_were_edited(ddim, tmp_path):
    folder = tmp_path / "results"

    def results(place):
        return {path.name: path.read_bytes() for path in place.glob("*.*")}

    for _ in range(2):
        ddim.json(*COMPARE, 2, "--out", folder)
    assert not (folder / "earlier").exists()
    for number, edited in enumerate([None, "timing.csv", "report.html", "eta.png"], 1):
        if edited:
            (folder / edited).write_bytes(b"\xef\xbb\xbf" + (folder / edited).read_bytes())
        before = results(folder)
        ddim.json(*COMPARE, 3, "--out", folder)
        assert results(folder / f"earlier/{number}") == before and len(before) == 4 and "moved" in ddim.stderr
    ddim.json(*COMPARE, 4, "--out", folder, "--overwrite")
    assert not (folder / "earlier/5").exists()


def test_an_edited_page_is_kept(ddim, tmp_path):
    for eta in (0, 1):
        ddim.json("explain", "--eta", eta, "--out", "a.html")
    edited = (tmp_path / "a.html").read_text().replace("</title>", " for my course</title>")
    (tmp_path / "a.html").write_text(edited)
    ddim.json("explain", "--eta", 1, "--out", "a.html")
    assert (tmp_path / "earlier/1/a.html").read_text() == edited


def test_overwriting_leaves_no_folder_of_mixed_settings(ddim, tmp_path):
    flags = ["sample", "--out", "a/", "--overwrite", "--steps"]
    ddim.json(*flags, 1, "--count", 4)
    ddim.refuses(*flags, 2, "--count", 2, saying="--overwrite would leave it")
    for shard in ("1/2", "0/2"):
        ddim.json(*flags, 2, "--count", 4, "--shard", shard)
    assert [settings["steps"] for settings, _ in published(tmp_path / "a").values()] == [2] * 4


def test_a_record_names_every_engine_that_made_its_rows(ddim, tmp_path):
    def engines(name):
        record = ddim.json("info", name)
        return {maker["engine"] for maker in [record["made_by"], *record["also_made_by"]]}

    for index, engine in enumerate(["tuned", "libtorch"]):
        ddim.json("sample", *QUICK, "--shard", f"{index}/2", "--engine", engine, "--out", "a.npy")
    ddim.json("merge", "a.0-of-2.npy", "a.1-of-2.npy", "--out", "a.npy")
    assert "engine" in ddim.stderr and engines("a.npy") == {"tuned", "libtorch"}

    flags = ["sample", "--steps", 2, "--count", 100, "--out", "b.npy"]
    run = start(ddim, *flags, "--engine", "libtorch", "--batch", 1)
    wait_until(lambda: any(path.stat().st_size for path in tmp_path.glob(".b.npy.part/checksums")))
    run.kill()
    assert 0 < ddim.json(*flags)["made"] < 100 and engines("b.npy") == {"tuned", "libtorch"}


@pytest.mark.parametrize("name", ["a.png", "a.npy", "a.npz", "a/"])
def test_a_link_to_nothing_is_written_through(ddim, tmp_path, name):
    (tmp_path / name).symlink_to(f"far/away/{name}")
    ddim.json("sample", *QUICK, "--out", name)
    assert (tmp_path / name).is_symlink() and (tmp_path / "far/away" / name).stat().st_size > 0


def test_what_is_not_a_file_is_never_replaced(ddim, tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    (tmp_path / "loop.png").symlink_to("loop.png")
    for name in ("pipe.png", "loop.png"):
        ddim.refuses("sample", "--out", name, "--overwrite", saying="cannot write")


NEARLY_FULL = 'mount -t tmpfs -o size=16k none disk || exit 99; exec "$@"'


@pytest.mark.parametrize(
    "words",
    [
        "sample --sampler ddpm --count 5000 --out disk/a.png",
        "sample --sampler ddpm --count 5000 --out a.npy --trace disk/a.gif",
        "compare --count 1000 --out disk",
        "tune --count 6000 --out disk/plan.json",
        "explain --model mnist --steps 1000 --count 1 --out disk/a.html",
    ],
)
def test_a_full_disk_is_found_before_the_work(ddim, tmp_path, words):
    """Each would run for far longer than it is given."""
    (tmp_path / "disk").mkdir()
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", NEARLY_FULL, "sh", *ddim.command(*words.split())]
    result = subprocess.run(["prlimit", "--cpu=20", *command], cwd=tmp_path, capture_output=True, text=True)
    if result.returncode == 99 or result.stderr.startswith("unshare"):
        pytest.skip("this machine does not allow a small file system to be mounted")
    assert result.returncode == 1 and "No space left" in result.stderr
