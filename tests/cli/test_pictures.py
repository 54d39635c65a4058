"""At strength 0, edit writes what it has read."""

import gzip
import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from references import Tiny, save_script

PIXELS = np.random.default_rng(0).integers(0, 256, (8, 6, 3), np.uint8)
COLOUR = Image.fromarray(PIXELS)
GREY = COLOUR.convert("L")
PALETTE = COLOUR.quantize(16)


@pytest.fixture
def read(ddim, tmp_path):
    save_script(Tiny(), tmp_path / "m.pt")

    def read(*paths, model="m.pt"):
        read.summary = ddim.json("edit", *paths, "--model", model, "--strength", 0, "--out", "read.npz", "--overwrite")
        return np.load(tmp_path / "read.npz")["arr_0"].astype(int)

    return read


def test_every_kind_of_file_gives_its_pixels(ddim, tmp_path, read):
    pictures = {
        "rgb.png": (COLOUR, COLOUR),
        "opaque.PNG": (COLOUR.convert("RGBA"), COLOUR),
        "grey.Png": (GREY, GREY),
        "grey-alpha.png": (GREY.convert("LA"), GREY),
        "palette.png": (PALETTE, PALETTE),
        "bits.png": (GREY.convert("1"), GREY.convert("1")),
        "deep.png": (Image.fromarray(np.array(GREY).astype(np.uint16) * 257), GREY),
        "photo.JPG": (COLOUR, None),
        "grey.jpeg": (GREY, None),
        "inks.jpg": (Image.merge("CMYK", [*COLOUR.split(), GREY]), None),
        "lossy.webp": (COLOUR, None),
        "rgb.bmp": (COLOUR, COLOUR),
        "padded.bmp": (Image.merge("RGBA", [*COLOUR.split(), GREY]), None),
        "grey.BMP": (GREY, GREY),
        "palette.bmp": (PALETTE, PALETTE),
        "bits.bmp": (GREY.convert("1"), GREY.convert("1")),
    }
    for name, (picture, _) in pictures.items():
        picture.save(tmp_path / name)
    for found, (name, (_, expected)) in zip(read(*pictures), pictures.items(), strict=True):
        assert np.array_equal(found, (expected or Image.open(tmp_path / name)).convert("RGB")), name
    assert ddim.stderr == ""


def encoded(picture, kind, **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def chunk(content):
    return struct.pack(f">I{len(content)}sI", len(content) - 4, content, zlib.crc32(content))


def raw_png(bits, kind, interlaced, rows):
    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 6, 8, bits, kind, 0, 0, interlaced))
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows if row.size))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + data) + chunk(b"IEND")


def test_odd_files_give_the_pixels_that_pillow_gives(tmp_path, read):
    png, jpeg = encoded(COLOUR, "png"), encoded(COLOUR, "jpeg")
    deep = np.random.default_rng(1).integers(0, 65536, (8, 6, 3)).astype(">u2")
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2), (1, 2, 0, 1)]
    files = {
        "linear": png[:33] + chunk(b"gAMA" + struct.pack(">I", 100_000)) + png[33:],
        "bad profile": png[:33] + chunk(b"iCCP" + b"a\0\0" + zlib.compress(b"short")) + png[33:],
        "no end": png[:-12],
        "16 bits": raw_png(16, 2, 0, deep),
        "interlaced 16 bits": raw_png(16, 2, 1, [row for y, dy, x, dx in passes for row in deep[y::dy, x::dx]]),
        "stray bytes": jpeg.replace(b"\xff\xc0", b"\0\0\0\xff\xc0", 1),
        "trailing bytes": jpeg + b"\xff\xda a film",
        "progressive": encoded(COLOUR, "jpeg", progressive=True),
        "lossless": encoded(COLOUR, "webp", lossless=True),
        "animated": encoded(COLOUR, "webp", save_all=True, append_images=[GREY]),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    for found, name in zip(read(*files), files, strict=True):
        assert np.array_equal(found, Image.open(tmp_path / name).convert("RGB")), name


@pytest.mark.parametrize("extension", ["jpg", "png", "webp"])
def test_exif_turns_a_picture_upright(tmp_path, read, extension):
    paths = [tmp_path / f"{orientation}.{extension}" for orientation in range(1, 9)]
    for orientation, path in enumerate(paths, 1):
        exif = Image.Exif()
        exif[0x0112] = orientation
        Image.fromarray(PIXELS.transpose(1, 0, 2) if orientation > 4 else PIXELS).save(path, exif=exif)
    assert np.abs(read(*paths) - [ImageOps.exif_transpose(Image.open(path)) for path in paths]).max() <= 1


def test_what_is_hidden_under_transparency_stays_hidden(ddim, tmp_path, read):
    alpha = Image.fromarray(np.uint8([0, 0, 128, 255, 255, 0] * 8).reshape(8, 6))
    for picture, background in [(COLOUR, "black"), (Image.new("RGB", (6, 8)), "white")]:
        Image.merge("RGBA", [*picture.split(), alpha]).save(tmp_path / "in.png")
        assert np.abs(read("in.png") - Image.composite(picture, Image.new("RGB", (6, 8), background), alpha)).max() <= 1
        assert "in.png was laid on a plain background" in ddim.stderr


@pytest.mark.parametrize("size", [(60, 80), (100, 80), (30, 200), (3, 4)])
def test_another_size_is_fitted_and_said_so(ddim, tmp_path, read, size):
    picture = COLOUR.resize(size)
    picture.save(tmp_path / "in.png")
    assert np.abs(read("in.png") - ImageOps.fit(picture, (6, 8))).mean() < 2
    assert "scaled to 8x6" in ddim.stderr and ("cropped" in ddim.stderr) == (size[0] * 8 != size[1] * 6)


def test_colour_turns_grey_for_a_grey_model(ddim, tmp_path, read):
    picture = COLOUR.resize((28, 28))
    picture.save(tmp_path / "in.png")
    assert np.abs(read("in.png", model="mnist")[0, ..., 0] - picture.convert("L")).max() == 0
    assert "turned grey" in ddim.stderr


def test_a_folder_with_stray_files(ddim, tmp_path, read):
    (tmp_path / "in/sub").mkdir(parents=True)
    for name in ("notes.txt", "Thumbs.db", "._b.png", ".DS_Store"):
        (tmp_path / "in" / name).write_text("stray")
    GREY.save(tmp_path / "in/sub/a.png")
    COLOUR.save(tmp_path / "in/b.PNG")
    assert np.array_equal(read("in"), [COLOUR, GREY.convert("RGB")])
    assert read.summary["inputs"] == ["in/b.PNG", "in/sub/a.png"] and "left out 2 files" in ddim.stderr
    (tmp_path / "in/z.png").write_bytes((tmp_path / "in/b.PNG").read_bytes()[:-40])
    ddim.refuses("edit", "in", "--out", "out/", saying="in/z.png: it is not a whole PNG")


def test_linked_folders_are_read_once_and_eval_says_what_it_leaves_out(ddim, tmp_path):
    for name in ("in/a.webp", "in/b.bmp", "elsewhere/c.png", "in/d.tiff"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        GREY.resize((28, 28)).save(tmp_path / name)
    (tmp_path / "in/linked").symlink_to("../elsewhere")
    (tmp_path / "elsewhere/back").symlink_to("../in")
    assert ddim.json("eval", "in")["count"] == 3
    assert ddim.stderr.count("left out 1 file") == 1 and "in/d.tiff" in ddim.stderr


@pytest.mark.parametrize("length", [0, 2, 89, -60])
@pytest.mark.parametrize("kind", ["jpeg", "webp", "bmp"])
def test_a_picture_that_is_cut_off(ddim, tmp_path, kind, length):
    (tmp_path / "picture").write_bytes(encoded(COLOUR, kind)[:length])
    ddim.refuses("invert", "picture", saying="picture: it is")


def test_arrays(ddim, tmp_path, read):
    floats = PIXELS.transpose(2, 0, 1) / 127.5 - 1
    arrays = {"one.npy": PIXELS, "many.npy": PIXELS[None], "first.npy": floats, "last.npy": floats.transpose(1, 2, 0)}
    for name, array in arrays.items():
        np.save(tmp_path / name, array)
    np.savez_compressed(tmp_path / "many.npz", PIXELS[None])
    assert np.array_equal(read(*arrays, "many.npz"), [PIXELS] * 5)
    (tmp_path / "images-idx3-ubyte.gz").write_bytes(gzip.compress(struct.pack(">4I", 0x803, 1, 8, 6) + GREY.tobytes()))
    assert np.array_equal(read("images-idx3-ubyte.gz"), [GREY.convert("RGB")])
    np.save(tmp_path / "alpha.npy", COLOUR.convert("RGBA"))
    np.save(tmp_path / "alphas.npy", [COLOUR.convert("RGBA")] * 2)
    assert np.array_equal(read("alpha.npy", "alphas.npy"), [PIXELS] * 3)
    ddim.refuses("eval", "alpha.npy", saying="one picture")
    np.save(tmp_path / "unclear.npy", np.zeros((3, 16, 16), np.uint8))
    ddim.refuses("invert", "unclear.npy", "--model", "m.pt", saying="one colour picture or several grey ones")
    for wrong in (PIXELS / 255, PIXELS.astype(float)):
        np.save(tmp_path / "wrong.npy", wrong)
        ddim.refuses("invert", "wrong.npy", "--model", "m.pt", saying="save it as uint8")
