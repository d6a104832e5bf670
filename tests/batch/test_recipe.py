"""A changed digest would make every archive that a release wrote look out of date."""

from format.test_vectors import KEY
from pixveil.batch.recipe import Recipe
from pixveil.detect import DetectSettings
from pixveil.jobs.options import Options


def test_the_default_recipe_has_the_digest_of_the_first_release():
    assert Recipe.of(Options(), DetectSettings(), KEY).digest == "087147a06fd065d9e939ba8eca6aae85"


def test_so_has_one_with_every_setting(tmp_path):
    (zones := tmp_path / "zones.txt").write_text("always,0,0,10,10\n")
    options = Options.parse(
        mode="sealed",
        cipher="lea-128",
        cover="blur",
        quality=60,
        keep_sound=True,
        keep_metadata="gps",
    )
    detection = DetectSettings.parse(
        model="yolov3", classes="person,car", preset="fast", device="cpu", zones=zones
    )
    assert Recipe.of(options, detection, KEY).digest == "4549790206a1f9980fd20fba43f3b87a"


def test_the_contents_of_every_model_count_and_their_order_does_not(tmp_path):
    def digest(model):
        return Recipe.of(Options(), DetectSettings.parse(model=model, classes="person"), KEY).digest

    first, second = tmp_path / "first.onnx", tmp_path / "second.onnx"
    first.write_bytes(b"one")
    second.write_bytes(b"two")
    both = digest([first, second])
    assert digest([first]) == digest(first) != both == digest([second, first])
    second.write_bytes(b"three")
    assert digest([first, second]) != both
