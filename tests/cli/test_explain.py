import math

import numpy as np
import pytest


def printed(ddim, *flags):
    head, *rows, last = ddim.run("explain", *flags).stdout.splitlines()
    assert " ".join(head.split()) == "t alpha-bar x x0 estimate direction sigma z next x"
    return [row.split() for row in rows], last


def test_it_prints_the_worked_example(ddim):
    rows, last = printed(ddim)
    assert rows == [
        ["4", "0.2000", "3.1305", "5.0000", "0.7746", "0.0000", "-", "3.9369"],
        ["3", "0.4000", "3.9369", "5.0000", "0.6325", "0.0000", "-", "4.5054"],
        ["2", "0.6000", "4.5054", "5.0000", "0.4472", "0.0000", "-", "4.9193"],
        ["1", "0.8000", "4.9193", "5.0000", "0.0000", "0.0000", "-", "5.0000"],
    ]
    assert last == "x ends at 5.000, with an error of 0.000"
    assert [row[-1] for row in printed(ddim, "--timesteps", "4,2")[0]] == ["4.5054", "5.0000"]
    assert [row[-1] for row in printed(ddim, "--timesteps", "4")[0]] == ["5.0000"]
    rows, last = printed(ddim, "--eta", 1)
    assert [float(row[-1]) for row in rows] == pytest.approx([3.5496, 3.0828, 3.0526, 2.913], abs=1e-3)
    assert last == "x ends at 2.913, with an error of -2.087"
    assert ddim.contents() == {}


def test_any_schedule_subsequence_eta_and_draws(ddim):
    alpha_bars, draws = np.cumprod(1 - np.linspace(1e-4, 0.02, 300)), [1.5, -2]
    flags = "--schedule linear --train-steps 300 --timesteps 299,120,7 --eta 0.7 --variance posterior --x0 -2 --eps 0.3"
    steps = ddim.json("explain", *flags.split(), "--draws", "1.5,-2")["steps"]
    ends = [*alpha_bars[[299, 120, 7]], 1]
    x = math.sqrt(ends[0]) * -2 + math.sqrt(1 - ends[0]) * 0.3
    for step, a, p, z in zip(steps, ends[:-1], ends[1:], [*draws, 0], strict=True):
        x0 = (x - math.sqrt(1 - a) * 0.3) / math.sqrt(a)
        sigma = 0.7 * math.sqrt((1 - p) / (1 - a) * (1 - a / p))
        direction = math.sqrt(1 - p - sigma**2) * 0.3
        x = math.sqrt(p) * x0 + direction + sigma * z
        assert [step[key] for key in ("x0", "sigma", "direction", "next")] == pytest.approx([x0, sigma, direction, x])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--alpha-bar 0.2,0.4,1", "must fall"),
        ("--alpha-bar 1,0", "above 0"),
        ("--eta 1 --draws 1", "need 3 --draws"),
        ("--timesteps 5", "use 0 to 4"),
        ("--out page.png", "NAME.html"),
        ("--model mnist --x0 3", "excludes"),
        ("--prediction v", "requires --model"),
    ],
)
def test_a_wrong_example(ddim, flags, message):
    ddim.refuses("explain", *flags.split(), status=2, saying=message)


def test_only_its_own_page_is_replaced(ddim, tmp_path):
    assert ddim.json("explain", "--out", "own.html")["files"] == ddim.json("explain", "--out", "own.html")["files"]
    (tmp_path / "report.html").write_text("<p>mine")
    ddim.refuses("explain", "--out", "report.html", saying="--overwrite")
    ddim.refuses("compare", "--out", ".", saying="--overwrite")
