import io
import json
import signal
import subprocess

import numpy as np
import pytest
import torch
from PIL import Image

from references import Tiny, save_script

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


def test_a_co_process_answers_each_line_and_loads_a_model_once(ddim, tmp_path):
    model = save_script(Tiny(), tmp_path / "m.pt")
    process = subprocess.Popen(
        ddim.command("batch", "-"), cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    for seed in range(3):
        print(f"--model m.pt --seed {seed} --out {seed}.png", file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["files"] == [f"{seed}.png"]
        model.unlink(missing_ok=True)
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) in (-signal.SIGTERM, 128 + signal.SIGTERM)
