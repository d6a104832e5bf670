"""Reading a site file: defaults, paths, and mistakes."""

import re
from dataclasses import fields
from datetime import timedelta
from inspect import signature

import pytest

from pixveil.cli.record import record
from pixveil.errors import UsageError
from pixveil.live.plan import Request
from pixveil.live.site import read_site

SITE = """\
recipients = [
  "key.pub",
]
model = "tiny.onnx"
keep = "30d"
{top}
[cameras.door]
source = "rtsp://guard:hunter2@192.0.2.10/main"
{door}
[cameras.yard]
source = "rtsp://192.0.2.11/main"
{yard}
"""


@pytest.fixture
def read(key, tmp_path):
    def read(top="", door="", yard="", encode=str.encode):
        path = tmp_path / "site.toml"
        path.write_bytes(encode(SITE.format(top=top, door=door, yard=yard)))
        return read_site(path)

    (tmp_path / "key.pub").write_text(key.public)
    (tmp_path / "zones.csv").write_text("always,0,0,10,10")
    return read


def test_a_camera_overrides_defaults_and_paths_start_at_the_file(read, key, other_key, tmp_path):
    site = read(
        top='zones = "zones.csv"\npublish = "rtsp://192.0.2.20/{name}"',
        door=f'recipients = "{other_key.public}"\nmode = "stream"\nclasses = ["head", "car"]',
        yard="cover_all = true\nkeep = false\npublish = false",
    )
    door, yard = site.cameras.values()
    assert (door.recipients, yard.recipients) == ([other_key.public], [key.public])
    assert (door.policy.keep, yard.policy.keep) == (timedelta(days=30), None)
    assert door.plan.settings.folder == tmp_path / "recordings/door"
    assert door.plan.detection.model == str(tmp_path / "tiny.onnx")
    assert door.plan.detection.zones == tmp_path / "zones.csv"
    assert door.plan.detection.classes == ("head", "car")
    assert door.plan.settings.publish.url == "rtsp://192.0.2.20/door"
    assert yard.plan.detection is None and yard.plan.settings.publish is None
    assert site.listen[0] == "127.0.0.1"


def test_every_option_of_record_is_a_key_with_the_same_default(read):
    options = signature(record).parameters
    defaults = {each.name: each.default for each in fields(Request)}
    for name in options.keys() - {"context", "source", "output", "recipient"}:
        assert (defaults[name] or None) == (options[name].default or None)
        read(door=f"{name} = false")


@pytest.mark.parametrize(
    ("where", "text", "expected"),
    [
        ("top", "segmnt = 60", "6: segmnt: .*did you mean segment"),
        ("top", "segment = 0", "6: segment: a segment lasts"),
        ("top", 'segment = "5m"', "6: segment: expected a number"),
        ("top", 'listen = "here"', "6: listen: expected a port"),
        ("top", 'min_free = "10"', "6: min_free: "),
        ("top", 'publish = "rtsp://192.0.2.20/wall"', "6: publish: door and yard"),
        ("top", 'mode = "regions"', "6: mode: regions mode cannot record"),
        ("top", "quorum = 2", "6: quorum: "),
        ("door", 'folder = "here"', "9: cameras.door.folder: .*above the first camera"),
        ("door", "quality = true", "9: cameras.door.quality: expected a whole number"),
        ("door", "quality = 101", "9: cameras.door.quality: "),
        ("door", 'keep = "1M"', "9: cameras.door.keep: "),
        ("door", 'keep = ""', "9: cameras.door.keep: it is empty"),
        ("door", 'codec = "h264"', '9: cameras.door.codec: .*use mode = "stream"'),
        ("door", 'tls_name = "door"', "9: cameras.door.tls_name: tls_name needs tls_ca"),
        ("door", 'tls_ca = "none.pem"', "9: cameras.door.tls_ca: cannot read"),
        ("door", 'zones = "none.csv"', "9: cameras.door.zones: cannot read"),
        ("door", 'sign = "key.pub"', "9: cameras.door.sign: "),
        ("door", 'view = "sideways"', "9: cameras.door.view: "),
        ("door", 'recipients = [\n"age1typo",\n]', "9: cameras.door.recipients: "),
        ("door", 'publish = "rtmp://u:hunter2@h/"', "9: cameras.door.publish: "),
        ("door", 'password = "hunter2"', "9: cameras.door.password: .*password_env"),
        ("door", 'password_env = "hunter2"', "9: cameras.door.password_env: .*not set"),
        ("yard", 'password_file = "key.pub"', "12: cameras.yard.password_file: .*no user"),
        ("yard", "[cameras.till]", "12: cameras.till.source: it is missing"),
        ("yard", '[cameras.till]\nsource = "u:hunter2@h"', "13: cameras.till.source: "),
        ("yard", '[cameras."../up"]', "12: cameras.../up: a name becomes a folder"),
        ("yard", '[cameras.Door]\nsource = "rtsp://h/"', "12: cameras.Door: .*capitals"),
        ("yard", "user = hunter2", "12, column"),
    ],
)
def test_a_mistake_names_its_key_and_line(read, where, text, expected):
    with pytest.raises(UsageError) as caught:
        read(**{where: text})
    message = f"{caught.value} {caught.value.hint}"
    assert re.search(f"line {expected}", message) and "hunter2" not in message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(read, encoding):
    saved = read(encode=lambda text: text.replace("\n", "\r\n").encode(encoding))
    assert saved.cameras["door"].identity == read().cameras["door"].identity


def test_only_what_a_recorder_uses_restarts_it(read, other_key, tmp_path):
    def identities(**changes):
        cameras = read(door='zones = "zones.csv"', **changes).cameras
        return [camera.identity for camera in cameras.values()]

    door, yard = identities()
    assert identities(top='min_free = "1GB"', yard='keep = "7d"') == [door, yard]
    (tmp_path / "zones.csv").write_text("always,0,0,100,100")
    assert identities()[0] != door and identities()[1] == yard
    (tmp_path / "key.pub").write_text(other_key.public)
    assert identities()[1] != yard


def test_two_cameras_cannot_share_a_folder_through_a_link(read, tmp_path):
    (tmp_path / "recordings/door").mkdir(parents=True)
    (tmp_path / "recordings/yard").symlink_to("door")
    with pytest.raises(UsageError, match=r"cameras\.yard: .* share its folder with door"):
        read(yard='enabled = false\nkeep = "1h"')
