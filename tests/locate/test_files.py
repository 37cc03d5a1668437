import math

import numpy as np
import pytest
from PIL import Image

from simgrasp.errors import InputError
from simgrasp.locate.config import SceneConfig
from simgrasp.locate.frames import Frame, read_frame, with_depth, write_frame
from simgrasp.locate.labels import Label, read_labels, write_labels
from simgrasp.locate.photos import read_photos

RGB = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)


@pytest.mark.parametrize(
    "text",
    [
        "file,x,y\na b.jpg,0.1,0.25\nc.jpg,-0.05,0\n",
        "\ufeffFile;X;Y\r\na b.jpg;0,1;0,25\r\n;;\r\nc.jpg;-0,05;0\r\n",
        'Cube on the bench,,\n,,\n"file","x","y"\n"a b.jpg","0,1","0,25"\n\n"c.jpg","-5,0E-02","0"\n',
        "sep=;\nnote;Y (mm);File name;x_cm;\nfirst;250;a b.jpg;10;\n;0;c.jpg;\N{MINUS SIGN}5;\n",
        "file\tx [m]\ty [m]\n a b.jpg \t 0.1\t0.25\nc.jpg\t-.05\t0",
    ],
)
def test_labels_read_the_same_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    labels = read_labels(tmp_path / "labels.csv")
    assert [it.file for it in labels] == ["a b.jpg", "c.jpg"]
    np.testing.assert_allclose([(it.x, it.y) for it in labels], [(0.1, 0.25), (-0.05, 0)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.jpg,0.1,0.2\n", "no header"),
        ("file,x,y\n", "no rows"),
        ("file,x,y\na.jpg,0,1,0,2\n", "row 2 has more cells"),
        ("file,x,y\na.jpg,0.1,\n", r"row 2 \(a.jpg\): y is ''"),
        ("file,x,y\na.jpg,nan,0\n", "not a number"),
        ("file,x,y\na.jpg,absent,0\n", "both"),
        ("file,x,y,yaw\na.jpg,0,0,1\n", "yaw_deg or yaw_rad"),
        ("file,x,y,x_mm\na.jpg,0,0,1\n", "more than one column for x"),
    ],
)
def test_ambiguous_labels_are_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path / "labels.csv")


def test_labels_survive_a_round_trip(tmp_path):
    places = [*np.random.default_rng(1).uniform(-3, 3, (20, 3)).tolist(), [0, 0, math.nan], [math.nan] * 3]
    write_labels(tmp_path / "l.csv", [Label(f'{n}, "é".png', "cup", *place) for n, place in enumerate(places)])
    labels = read_labels(tmp_path / "l.csv")
    assert (labels[3].file, labels[3].object) == ('3, "é".png', "cup")
    np.testing.assert_allclose([(it.x, it.y, it.yaw) for it in labels], places, atol=1e-4)


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_a_phones_photo_is_turned_upright(tmp_path, orientation, turns):
    upright, exif = np.zeros((64, 32, 3), np.uint8), Image.Exif()
    upright[:16, :16], exif[0x0112] = 255, orientation
    Image.fromarray(np.rot90(upright, turns)).save(tmp_path / "a.JPG", exif=exif, quality=95)
    assert np.abs(read_frame(tmp_path / "a.JPG").rgb.astype(int) - upright).mean() < 2


def test_depth_reads_the_same_in_each_form(tmp_path):
    depth = np.random.default_rng(2).uniform(0.5, 0.9, (24, 32)).round(3).astype(np.float32)
    depth[0, 0] = 0
    write_frame(tmp_path / "a.png", Frame(RGB, depth))
    (tmp_path / "depth").mkdir()
    np.save(tmp_path / "depth/b.npy", np.where(depth > 0, depth, np.nan))
    Image.fromarray(depth).save(tmp_path / "c_depth.tiff")
    Image.fromarray(np.rint(depth * 1e4).astype(np.uint16)).save(tmp_path / "d-depth.png")
    for name, units in zip("abcd", ("auto", "auto", "auto", "0.1mm"), strict=True):
        Image.fromarray(RGB).save(tmp_path / f"{name}.png")
        np.testing.assert_allclose(read_frame(tmp_path / f"{name}.png", units).depth, depth, atol=1e-6)
    with pytest.raises(InputError, match=r"d-depth.png has a median depth of \d\.\d+ m.*0\.1mm"):
        read_frame(tmp_path / "d.png")
    assert read_frame(tmp_path / "d.png", None).depth is None
    np.save(tmp_path / "depth/b.npy", np.array([print]), allow_pickle=True)
    with pytest.raises(InputError, match=r"b\.npy"):
        read_frame(tmp_path / "b.png")


def test_a_real_depth_in_tenths_of_a_millimetre_is_not_taken_for_millimetres(assets):
    photo = next((assets / "real/ycb_video").glob("0002/*-color.png"))
    raw = np.asarray(Image.open(str(photo).replace("color", "depth")))
    with pytest.raises(InputError, match="--depth-units"):
        with_depth(read_frame(photo).rgb, raw, "auto", "it")
    assert 0.6 < np.median(with_depth(read_frame(photo).rgb, raw, "0.1mm", "it").depth) < 1.3


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("gone.png,0.1,0.1", r"names gone\.png, which is not in"),
        ("b.png,100,100", r"puts b\.png at x = 100, y = 100, outside the workspace"),
        ("small.png,0.1,0.1", r"small\.png is 16 x 24, and a\.png is 32 x 24"),
        ("deep.png,0.1,0.1", r"a\.png has no depth file"),
        ("cut.png,0.1,0.1", r"Cannot read the photo .*cut\.png"),
        ("a.png,0.2,0.1", r"gives a\.png two places"),
        ("b.png,0.1,0.1,red-cub", r"Did you mean 'red-cube'.*b\.png"),
    ],
)
def test_a_bad_photo_is_named(tmp_path, row, cause):
    for name, frame in {"a": RGB, "b": RGB, "small": RGB[:, :16]}.items():
        write_frame(tmp_path / f"{name}.png", Frame(frame))
    write_frame(tmp_path / "deep.png", Frame(RGB, np.ones((24, 32), np.float32)))
    (tmp_path / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:500])
    (tmp_path / "labels.csv").write_text(f"file,x,y,object\na.png,0.1,0.1\n{row}\n")
    with pytest.raises(InputError, match=cause):
        read_photos(tmp_path, SceneConfig())


def test_photos_are_found_whatever_their_case_and_large_ones_are_reduced(tmp_path):
    Image.new("RGB", (4032, 3024), "red").save(tmp_path / "IMG_1.JPG")
    (tmp_path / "Labels.CSV").write_text("file,x,y,object\nimg_1.jpg,0.1,0.2,Green-Cube\nimg_1.jpg,0.3,0.1,red-cube\n")
    photos = read_photos(tmp_path, SceneConfig(object=("red-cube", "green-cube", "blue-prism")))
    assert (photos.size, photos.frames[0].size) == ((4032, 3024), (1008, 756))
    np.testing.assert_array_equal(photos.places[0, :, :2], [(0.3, 0.1), (0.1, 0.2), (np.nan, np.nan)])
