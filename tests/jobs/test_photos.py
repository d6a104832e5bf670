"""How a photo's public picture looks, and what is said of the data that travels with it."""

import io
import json
import struct
import subprocess

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

import pixveil
from footage import read_frames, scene
from support import program

PATCH = 20, 170, 80  # in sRGB, at the bottom left of the Adobe RGB photos
BOX = np.s_[10:50, 50:80]
OUTPUTS = {
    "sealed JPEG": ("out.jpg", {}),
    "sealed PNG": ("out.png", {"mode": "sealed"}),
    "covered JPEG": ("out.jpg", {"cover_only": True}),
    "regions": ("out.png", {}),
}
every_output = pytest.mark.parametrize(("name", "options"), OUTPUTS.values(), ids=OUTPUTS)


@pytest.fixture
def protect(key, tmp_path):
    def run(source, name, **options):
        boxes = tmp_path / "boxes.txt"
        boxes.write_text("1,1,51,11,30,40\n1,2,5,5,8,8\n")
        recipient = None if options.get("cover_only") else key.public
        return pixveil.protect(source, tmp_path / name, recipient, boxes=boxes, **options)

    return run


def as_shown(path):
    """The sRGB colours of a viewer that obeys profiles."""
    image = Image.open(path)
    if profile := image.info.get("icc_profile"):
        srgb = ImageCms.createProfile("sRGB")
        image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
    return np.asarray(image.convert("RGB"), int)


def shows_the_patch(path):
    return np.abs(as_shown(path)[-48, 48] - PATCH).max() <= 6


def exiftool(path):
    command = [program("exiftool"), "-j", "-G1", "-n", path]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)[0]


@every_output
@pytest.mark.parametrize("photo", ["adobe_rgb.jpg", "adobe_rgb_exif.jpg"])
def test_a_wide_colour_space_shows_right(photo, name, options, failing_files, protect):
    summary = protect(failing_files / photo, name, **options)
    assert shows_the_patch(summary.target) and not summary.warnings


@pytest.mark.parametrize("name", ["out.png", "out.jpg"])
@pytest.mark.parametrize("export", ["one.png", "one.jpg"])
def test_a_disclosure_shows_the_right_colours(name, export, failing_files, protect, key, tmp_path):
    protected = protect(failing_files / "adobe_rgb.jpg", name).target
    assert shows_the_patch(pixveil.reveal(protected, tmp_path / export, key.path, tracks=1).target)


@every_output
def test_a_profile_stays_private(name, options, failing_files, protect, tmp_path):
    photo = Image.open(failing_files / "adobe_rgb.jpg")
    profile = bytearray(photo.info["icc_profile"].replace(b"Compatible", b"PrivateOne"))
    profile[48:56] = b"Serial77"  # the device's maker and model
    photo.save(tmp_path / "in.png", icc_profile=bytes(profile))
    target = protect(tmp_path / "in.png", name, **options).target
    public = Image.open(target).info.get("icc_profile", b"") + target.read_bytes()
    assert b"PrivateOne" not in public and b"Serial77" not in public
    assert shows_the_patch(target)


def test_the_pixels_and_profile_come_back_exactly(failing_files, protect, key, tmp_path):
    source = failing_files / "adobe_rgb.jpg"
    back = pixveil.reveal(protect(source, "out.png").target, tmp_path / "back.png", key.path).target
    assert np.array_equal(read_frames(back), read_frames(source))
    assert Image.open(back).info["icc_profile"] == Image.open(source).info["icc_profile"]


@every_output
def test_srgb_needs_no_profile(name, options, protect, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(scene()).save(tmp_path / "in.png", icc_profile=profile)
    summary = protect(tmp_path / "in.png", name, **options)
    assert "icc_profile" not in Image.open(summary.target).info and not summary.warnings


def table_profile():
    """Adobe RGB as a look-up table, the form that scanners' and printers' profiles take."""
    primaries = np.array([(0.610, 0.311, 0.019), (0.205, 0.626, 0.061), (0.149, 0.063, 0.745)])
    corners = np.array(list(np.ndindex(2, 2, 2))) @ primaries * 32768
    curve = np.linspace(0, 1, 256) ** 2.2 * 65535
    numbers = np.concatenate([np.tile(curve, 3), corners.ravel(), [0, 65535] * 3])
    matrix = (np.eye(3) * 65536).astype(">i4").tobytes()
    table = b"mft2" + struct.pack(">4x3Bx36s2H", 3, 3, 2, matrix, 256, 2)
    table += numbers.astype(">u2").tobytes()
    fields = 144 + len(table), 0x02100000, b"scnrRGB XYZ ", b"acsp", 1, b"A2B0", 144, len(table)
    return struct.pack(">I4xI12s12x4s88xI4sII", *fields) + table


def test_a_profile_of_tables_is_converted_or_warned_of(failing_files, protect, tmp_path):
    source = tmp_path / "in.png"
    Image.open(failing_files / "adobe_rgb.jpg").save(source, icc_profile=table_profile())
    assert shows_the_patch(protect(source, "out.jpg").target)
    assert "colours are off" in protect(source, "out.png").warnings[0]
    assert shows_the_patch(protect(source, "kept.png", keep_metadata="ICC").target)


def test_a_16_bit_png_keeps_its_depth_and_colours(failing_files, protect, tmp_path):
    source, photo = tmp_path / "in.png", failing_files / "adobe_rgb.jpg"
    cv2.imwrite(str(source), cv2.imread(str(photo)).astype(np.uint16) * 257)
    copy = ["-q", "-overwrite_original", "-TagsFromFile", photo, "-ICC_Profile", source]
    subprocess.run([program("exiftool"), *copy], check=True)
    target = protect(source, "out.png", mode="sealed").target
    assert shows_the_patch(target) and read_frames(target)[0].dtype == np.uint16


def test_a_heic_that_names_p3_by_its_code(protect, tmp_path):
    pytest.importorskip("pillow_heif").register_heif_opener()
    codes = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6}
    Image.new("RGB", (96, 64), (234, 51, 35)).save(tmp_path / "in.heic", quality=95, **codes)
    shown = as_shown(protect(tmp_path / "in.heic", "out.jpg").target)
    assert np.abs(shown[-8, 24] - (255, 0, 0)).max() < 12  # CSS: display-p3 0.917 0.2 0.139


def thermal(path, person, dtype=np.uint16):
    counts = 29000 + 4 * scene()[..., 0].astype(dtype)
    counts[BOX] = person
    Image.fromarray(counts).save(path)
    return path


def assert_shows_the_scene(path):
    shown = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    assert shown[52:].std() > 30
    assert np.corrcoef(shown[52:].ravel(), scene()[52:, :, 0].ravel())[0, 1] > 0.98
    return shown


@pytest.mark.parametrize("output", ["sealed JPEG", "sealed PNG", "covered JPEG"])
def test_a_stretch_shows_the_scene_and_tells_nothing_of_the_covered(output, protect, tmp_path):
    name, options = OUTPUTS[output]
    cold, hot = (
        protect(thermal(tmp_path / f"{n}.tiff", n), f"{n}{name}", **options).target
        for n in (29500, 60000)
    )
    assert np.array_equal(read_frames(cold), read_frames(hot))
    assert abs(assert_shows_the_scene(hot)[BOX].mean() - 127) < 2


def test_floating_point_samples_are_scaled_by_what_is_public(protect, tmp_path):
    cold, hot = (
        as_shown(protect(thermal(tmp_path / f"{n}.tiff", n, np.float32), f"{n}.jpg").target)
        for n in (29500, 31000)
    )
    assert np.abs(cold - hot).mean() < 0.5


def test_narrow_samples_stay_exact_but_a_jpeg_export_shows_them(protect, key, tmp_path):
    source = thermal(tmp_path / "in.png", 29900)
    summary = protect(source, "out.png")
    assert "looks flat" in summary.warnings[0]

    def revealed(name, **options):
        return pixveil.reveal(summary.target, tmp_path / name, key.path, **options).target

    assert np.array_equal(read_frames(revealed("back.png")), read_frames(source))
    assert_shows_the_scene(revealed("back.jpg"))
    assert abs(assert_shows_the_scene(revealed("one.jpg", tracks=2))[BOX].mean() - 127) < 2


def test_a_dim_16_bit_photo_is_not_stretched(protect, tmp_path):
    cv2.imwrite(str(tmp_path / "in.png"), scene().astype(np.uint16) * 40)
    assert as_shown(protect(tmp_path / "in.png", "out.jpg").target)[52:].max() < 50


@every_output
def test_a_panorama_keeps_its_projection_and_nothing_else(name, options, failing_files, protect):
    source = failing_files / "panorama.jpg"
    public = exiftool(protect(source, name, **options).target)
    projection = {tag: value for tag, value in exiftool(source).items() if "GPano" in tag}
    assert {tag: value for tag, value in public.items() if tag.startswith("XMP")} == projection
    assert len(projection) == 8


@pytest.mark.parametrize("asked", [(), ("GPano",)])
def test_free_text_never_passes_as_a_projection(asked, protect, tmp_path):
    xmp = (
        b'<r xmlns:p="http://ns.google.com/photos/1.0/panorama/" p:ProjectionType="equirectangular"'
        b' p:CaptureSoftware="Private" p:CroppedAreaTopPixels="Private" p:PoseHeadingDegrees="9"/>'
    )
    Image.fromarray(scene()).save(tmp_path / "in.jpg", xmp=xmp)
    summary = protect(tmp_path / "in.jpg", "out.jpg", keep_metadata=asked)
    public = Image.open(summary.target).info["xmp"]
    assert b"equirectangular" in public and b"Private" not in public and not summary.warnings
    assert (b"PoseHeadingDegrees" in public) == bool(asked)


def assert_only_sealed_is_silent(protect, source, what):
    for mode in ("regions", "frames"):
        (warning,) = protect(source, f"{mode}.png", mode=mode).warnings
        assert what in warning and "--mode sealed" in warning
    assert not protect(source, "sealed.jpg").warnings


@pytest.mark.parametrize(
    ("marker", "start", "what"),
    [
        (0xE1, b"FLIR\0\1\0\0FFF\0", "FLIR radiometric"),
        (0xE3, b"", "radiometric"),
        (0xE1, b"http://ns.adobe.com/xmp/extension/\0", "depth map"),
    ],
)
def test_data_in_a_jpegs_segments_is_warned_of(marker, start, what, protect, tmp_path):
    data = start + bytes(range(256)) * 4
    segment = struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data
    Image.fromarray(scene()).save(tmp_path / "in.jpg", extra=segment)
    assert_only_sealed_is_silent(protect, tmp_path / "in.jpg", what)


def heic(path, mode="RGB"):
    pytest.importorskip("pillow_heif").register_heif_opener()
    Image.fromarray(scene()).convert(mode).save(path)
    return path.read_bytes()


@pytest.mark.parametrize("box", [b"mpvd", b"sefd", None])
def test_a_heics_motion_clip_is_warned_of(box, small, protect, tmp_path):
    source, clip = tmp_path / "in.heic", small.clip.read_bytes()
    start = struct.pack(">I4s", len(clip) + 8, box) if box else b""
    source.write_bytes(heic(source) + start + clip)
    assert_only_sealed_is_silent(protect, source, "clip")


def test_a_heics_depth_map_is_warned_of_and_its_alpha_is_not(protect, tmp_path):
    source = tmp_path / "in.heic"
    data = heic(source, "RGBA")
    assert not protect(source, "alpha.png").warnings
    source.write_bytes(data.replace(b"auxid:1", b"auxid:2"))
    assert_only_sealed_is_silent(protect, source, "depth map")
