"""Runs the commands in the README, the docs and every --help, with their counts made small."""

import os
import re
import shutil
import subprocess

import pytest
import torch
from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel

from benchmarking import ROOT
from benchmarking.runners import DDIM
from references import SMALL_UNET

SHRINKING_DDIM = f"""#!/bin/bash
words=()
case $1 in tune) most=3 ;; compare) most=1 ;; *) most=4 ;; esac
for word; do
  [[ $previous == --count && $word -gt $most ]] && word=$most
  words+=("$word") previous=$word
done
[[ $most -lt 4 && " $* " != *" --count "* ]] && words+=(--count $most)
exec '{DDIM}' "${{words[@]}}"
"""
# These run the tests themselves, build the project again, or need another project's code.
ELSEWHERE = re.compile(r"^(scripts/test|cmake|rattler-build|conda)\b.*$|^python export.py[\s\S]*", re.M)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```sh" in page.read_text()]


class Features(torch.nn.Module):
    def forward(self, x):
        return x.mean(3).flatten(1)


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "scripts").mkdir()
    for name in ("run", "ddim"):
        (tmp_path / "scripts" / name).write_text(SHRINKING_DDIM)
        (tmp_path / "scripts" / name).chmod(0o755)
    shutil.copytree(ROOT / "docs/images", tmp_path / "docs/images")

    def shell(script):
        environment = os.environ | {"PATH": f"{tmp_path / 'scripts'}:{os.environ['PATH']}"}
        command = ["bash", "-eo", "pipefail", "-c", script.replace(" && ", "\n")]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, f"{script}\n{result.stderr}"
        return result.stdout

    return shell


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_run_one_after_another(page, shell, tmp_path):
    text = page.read_text()
    for folder in {"FOLDER", "google/ddpm-cifar10-32"} & set(re.findall(r"--model (\S+)", text)):
        DDPMPipeline(UNet2DModel(**SMALL_UNET), DDPMScheduler()).save_pretrained(tmp_path / folder)
    if "inception.pt" in text:
        torch.jit.script(Features()).save(tmp_path / "inception.pt")
        shell("ddim sample --steps 1 --out cifar-train/")
    for block in re.findall(r"```sh\n(.*?)```", text, re.S):
        shell(ELSEWHERE.sub("", block))


def test_every_help_has_an_example_that_runs(shell, tmp_path):
    commands = re.findall(r"^  ([a-z]+)  ", shell("ddim --help"), re.M)
    assert len(commands) == len(re.findall(r"void add_", (ROOT / "src/cli/commands.h").read_text()))
    shell("ddim sample --count 1 --steps 5 --out digit.png && cp docs/images/lower-half.png .")
    for command in ["", *commands]:
        if command == "merge":
            shell("rm samples.npz; for i in {0..7}; do ddim sample --steps 1 --shard $i/8 --out samples.npz; done")
        example = " ".join(shell(f"ddim {command} --help").partition("Example: ")[2].split())
        assert f"ddim {command}" in example
        shell(example)


def test_every_flag_is_documented(shell):
    docs = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    for command in re.findall(r"^  ([a-z]+)  ", shell("ddim --help"), re.M):
        flags = set(re.findall(r"--[a-z][a-z0-9-]+", shell(f"ddim {command} --help")))
        assert {flag for flag in flags if not re.search(rf"{flag}\b", docs)} <= {"--full-ddpm"}, command
