import os
from contextlib import closing

from pixveil.system.processes import Child
from support import send_environment


def test_a_worker_inherits_no_secret(monkeypatch):
    for name in ("PASSPHRASE", "CAMERA", "CAMERA_PASSWORD", "PUBLISH", "PUBLISH_PASSWORD"):
        monkeypatch.setenv(f"PIXVEIL_{name}", "open sesame")
    with closing(Child(send_environment)) as child:
        inherited = child.pipe.recv()
    assert "open sesame" not in inherited.values()
    assert inherited["PIXVEIL_CACHE"] == os.environ["PIXVEIL_CACHE"]
