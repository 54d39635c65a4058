import base64
import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarking import ROOT
from references import Tiny, save_script

UNPACKED = ROOT / ".deps/chromium/usr/lib"
NAMES = ["<b>x</b>", "</script><!--<script>"]


@pytest.fixture(scope="module")
def browser():
    names = ["chromium-headless-shell", "chromium", "google-chrome", UNPACKED / "chromium/chromium-headless-shell"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    libraries = ":".join(map(str, [*UNPACKED.glob("*-linux-gnu"), *UNPACKED.glob("*-linux-gnu/pulseaudio")]))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, env=os.environ | {"LD_LIBRARY_PATH": libraries})


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page offline on a phone's screen, and checks that it fits, fetches nothing and throws nothing."""
    page = browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
    troubles = []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda request: request.url.endswith(".html") or troubles.append(request.url))

    def visit(name):
        page.goto((tmp_path / name).as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        return page

    yield visit
    page.close()
    assert troubles == []


def shown(page, *ids):
    return [page.inner_text(f"#{name}") for name in ids]


def picture_in(page, selector):
    assert page.locator(selector).evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    return np.array(Image.open(io.BytesIO(base64.b64decode(page.get_attribute(selector, "src").split(",")[1]))))


def model_named(name, folder, **record):
    (folder / name).parent.mkdir()
    save_script(Tiny(), folder / "m.pt", **record).rename(folder / name)
    return name


def test_the_controls_move_through_the_worked_example(ddim, visit):
    ddim.json("explain", "--out", "page.html")
    page = visit("page.html")
    assert shown(page, "x", "end", "error") == ["3.1305", "5.000", "0.000"]
    for expected in ("3.9369", "4.5054", "4.9193", "5.0000"):
        page.click("#forward")
        assert shown(page, "x") == [expected]
    assert page.is_disabled("#forward")
    page.click("#back")
    assert shown(page, "x", "position") == ["4.9193", "After 3 of 4 steps, at t = 1"]

    deterministic_plot = page.inner_html("#plot")
    page.get_by_label("Stochastic").check()
    assert shown(page, "eta-value", "x", "end", "error") == ["1", "3.0526", "2.913", "-2.087"]
    assert page.inner_html("#plot") != deterministic_plot
    page.locator("#eta").click()
    halfway = ddim.json("explain", "--eta", 0.5)
    assert shown(page, "eta-value", "x") == ["0.5", f"{halfway['steps'][3]['x']:.4f}"]
    assert page.locator("#steps td:last-child").all_inner_texts() == [f"{s['next']:.4f}" for s in halfway["steps"]]

    page.get_by_label("Deterministic").check()
    for schedule, path in [("Skipping", ["4.5054", "5.0000"]), ("Single jump", ["5.0000"])]:
        page.get_by_label(schedule).check()
        assert page.locator("#steps td:last-child").all_inner_texts() == path


def test_the_keyboard_is_enough(ddim, visit):
    ddim.json("explain", "--eta", 0.33, "--out", "page.html")
    page = visit("page.html")
    for keys, expected in [
        ("ArrowRight", ["0.33", "After 1 of 4 steps, at t = 3"]),
        ("Tab ArrowLeft", ["0", "After 1 of 4 steps, at t = 3"]),
        ("ArrowRight Tab ArrowRight", ["0.35", "After 1 of 4 steps, at t = 3"]),
        ("End Tab ArrowRight", ["1", "After 0 of 2 steps, at t = 4"]),
        ("Tab Tab Enter Space", ["1", "After 2 of 2 steps"]),
    ]:
        for key in keys.split():
            page.keyboard.press(key)
        assert shown(page, "eta-value", "position") == expected


@pytest.mark.parametrize("name", NAMES)
def test_a_models_page_shows_the_images_that_sample_makes(ddim, tmp_path, visit, name):
    flags = ["--model", model_named(name, tmp_path), "--steps", 6, "--seed", 3, "--count", 2]
    ddim.json("explain", *flags)
    page = visit("outputs/explain.html")
    assert shown(page, "model") == [name] and page.locator("b").count() == 0
    page.click("#finish")
    for mode, eta in [("Deterministic", 0), ("Stochastic", 1)]:
        page.get_by_label(mode).check()
        ddim.json("sample", *flags, "--eta", eta)
        assert np.array_equal(picture_in(page, "#state"), Image.open(tmp_path / "outputs/samples.png"))


@pytest.mark.parametrize("name", NAMES)
def test_the_report_has_the_grids_the_table_and_the_plots(ddim, tmp_path, visit, name):
    model = model_named(name, tmp_path, train_steps=40)
    rows = ddim.json("compare", "--model", model, "--sampler", "ddim,unipc", "--count", 8)["rows"]
    page = visit("outputs/report.html")
    assert shown(page, "model") == [name] and page.locator("b").count() == 0
    for grid in ("samplers.png", "eta.png"):
        assert np.array_equal(picture_in(page, f"[id='{grid}']"), Image.open(tmp_path / "outputs" / grid))
    assert page.locator("#timing td:nth-child(4)").all_inner_texts() == [f"{row['seconds']:.3f}" for row in rows]
    time, distance = page.locator("#plots svg").all()
    assert (time.locator("circle").count(), distance.locator("circle").count()) == (8, 5)
    ddim.json("compare", "--model", tmp_path / name, "--steps", 2, "--count", 1)
    assert str(tmp_path) not in (tmp_path / "outputs/report.html").read_text()
