import io
import itertools
import json
import signal
import subprocess

import numpy as np
import pytest
import torch
from diffusers import UNet2DModel
from PIL import Image

from references import SMALL_UNET, Tiny, save_script

SETTINGS = [
    "--steps 4 --eta 0.3 --spacing quadratic --variance beta --clip keep --precision fast",
    "--model fashion --class bag,2 --guidance 2.5 --sampler dpm++ --timesteps 900,411,3",
    "--plan mnist-6",
    "--model bare.pt --shape 3x8x6 --schedule betas.npy --prediction v --range=-2,2 --zero-terminal-snr --sampler ddpm",
]


@pytest.mark.parametrize("flags", SETTINGS)
def test_a_picture_is_made_again_from_its_own_record(ddim, tmp_path, flags):
    torch.jit.script(Tiny()).save(tmp_path / "bare.pt")
    np.save(tmp_path / "betas.npy", np.linspace(0.01, 0.2, 9))
    ddim.json("sample", *flags.split(), "--seed", 7, "--first", 41, "--count", 3, "--out", "a/")
    ddim.json("sample", "--from", "a/7-000042.png", "--out", "again.png")
    assert (tmp_path / "again.png").read_bytes() == (tmp_path / "a/7-000042.png").read_bytes()
    varied = ddim.json("sample", "--from", "again.png", "--sampler", "unipc", "--steps", 2, "--clip", "none")
    assert (varied["sampler"], varied["calls"], varied["seed"], varied["first"]) == ("unipc", 2, 7, 42)


def test_another_model_of_the_same_name_is_noticed(ddim, tmp_path):
    ddim.json("sample", "--model", save_script(Tiny(), tmp_path / "m.pt"), "--steps", 2, "--out", "a.png")
    save_script(Tiny(), tmp_path / "m.pt")
    ddim.refuses("sample", "--from", "a.png", saying="another model of that name")
    ddim.json("sample", "--from", "a.png", "--model", "m.pt")
    assert "will differ" in ddim.stderr


def test_a_config_yields_to_flags(ddim, tmp_path):
    text = '# mine\nsteps = 3\nmodel = "fashion"\nclass = ["Ankle boot", 2]\ncount=2\n'
    text += 'out = "my out.npy"\noverwrite = true\n'
    (tmp_path / "c.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    summary = ddim.json("sample", "--config", "c.toml", "--count", 1)
    assert [summary[key] for key in ("calls", "class", "count", "files")] == [3, [9, 2], 1, ["my out.npy"]]
    assert ddim.json("sample", "--config", "c.toml", "--timesteps", 5)["calls"] == 1
    for text, message in [
        ("stpes = 3", "no flag --stpes"),
        ("eta = 0,5", "from 0 to 1"),
        ("[sample]\nsteps=2", "section"),
    ]:
        (tmp_path / "c.toml").write_text(text)
        ddim.refuses("sample", "--config", "c.toml", status=2, saying=message)


def test_a_picture_streams_and_a_closed_pipe_ends_quietly(ddim):
    command = ddim.command("sample", "--steps", 2, "--count", 1, "--quiet", "--out", "-")
    assert Image.open(io.BytesIO(subprocess.check_output(command, cwd=ddim.folder))).size == (28, 28)
    process = subprocess.Popen(command, cwd=ddim.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGPIPE)
    assert ddim.contents() == {}


JOBS = """# saved on Windows
--steps 2 --count 1 --out "first one.png"  # a comment

--steps 0 --out bad.png
ddim sample --steps 2 --count 1 --seed 1 --out ./first\\ one.png
--steps 2 --count 2 --out '$HOME #/'
--steps 2 --count 2 --first 2 --out '$HOME #'
--steps 3 --count 2 --first 1 --out '$HOME #/' --overwrite
--out "never closed
--model fashion --steps 2 --count 1 --out last.npy"""


def test_a_list_runs_past_its_bad_lines(ddim, tmp_path):
    (tmp_path / "jobs.txt").write_text(JOBS, encoding="utf-8-sig", newline="\r\n")
    result = ddim.run("batch", "jobs.txt")
    answers = {answer["line"]: answer for answer in map(json.loads, result.stdout.splitlines())}
    assert {line: answer["ok"] for line, answer in answers.items()} == {
        2: True,
        4: False,
        5: False,
        6: True,
        7: True,
        8: False,
        9: False,
        10: True,
    }
    assert result.returncode == 1 and "line 5: it would write over the output of line 2" in result.stderr
    assert len(list((tmp_path / "$HOME #").iterdir())) == 4
    ddim.json("sample", "--steps", 2, "--count", 1, "--out", "alone.png")
    assert (tmp_path / "alone.png").read_bytes() == (tmp_path / "first one.png").read_bytes()
    (tmp_path / "jobs.txt").write_text(JOBS, encoding="utf-16")
    ddim.refuses("batch", "jobs.txt", saying="UTF-16")


def test_lines_that_end_in_cr_alone_are_not_taken_for_one(ddim, tmp_path):
    (tmp_path / "jobs.txt").write_bytes(b"--out a.png\r--out b.png\r")
    ddim.refuses("batch", "jobs.txt", saying="CR alone")


@pytest.fixture
def ask(ddim, tmp_path):
    """Gives a line to a co-process. A model that lacks a ddim.json draws a notice each time that it is loaded."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen(ddim.command("batch", "-"), cwd=tmp_path, text=True, **pipes)
    numbers = itertools.count()

    def ask(flags):
        print(f"{flags} --steps 2 --count 1 --out {next(numbers)}.npy", file=process.stdin, flush=True)
        return np.load(tmp_path / json.loads(process.stdout.readline())["files"][0])

    def count_loads():
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) in (-signal.SIGTERM, 128 + signal.SIGTERM)
        return process.stderr.read().count("assuming")

    ask.count_loads = count_loads
    yield ask
    process.kill()


def test_a_co_process_keeps_only_the_last_four_models(tmp_path, ask):
    for name in "abcde":
        torch.jit.script(Tiny()).save(tmp_path / f"{name}.pt")
    for name in "abcd" + "dcba" + "e" + "abc" + "d":
        ask(f"--model {name}.pt --shape 3x8x6 --train-steps 9 --schedule cosine")
    assert ask.count_loads() == 6


@pytest.mark.parametrize("replaced", ["m.pt", "betas.npy", "decoder.pt", "folder"])
def test_a_co_process_notices_a_replaced_file(ddim, tmp_path, ask, replaced):
    writers = {
        "m.pt": lambda path: save_script(Tiny(), path),
        "betas.npy": lambda path: np.save(path, torch.rand(9).numpy() / 2),
        "decoder.pt": lambda path: torch.jit.script(torch.nn.Conv2d(3, 3, 1)).save(path),
        "folder": lambda path: UNet2DModel(**SMALL_UNET).save_pretrained(path),
    }
    for name, write in writers.items():
        write(tmp_path / name)
    flags = f"--model {'folder' if replaced == 'folder' else 'm.pt'} --schedule betas.npy --decoder decoder.pt"
    before = ask(flags)
    writers[replaced](tmp_path / replaced)
    after = ask(flags)
    assert np.array_equal(after, ddim.array(*flags.split(), "--steps", 2, "--count", 1))
    assert not np.array_equal(after, before)
