"""Cameras and publishing servers behind TLS, with and without a certificate to check."""

import base64
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from cameras import behind_tls, finished, http_camera
from footage import ffmpeg
from live.recorders import MOTION_JPEG, jpegs
from live.test_rtsp import recording, stop
from pixveil.media.camera.address import Address
from pixveil.media.camera.read import SCHEMES, Camera, CameraLost, LoginRefused
from pixveil.media.camera.tls import Trust
from support import run_cli
from waiting import wait_until

LOOPBACK = x509.IPAddress(ip_address("127.0.0.1"))


def certificate(folder, label, host=LOOPBACK, issuer=None, days=1):
    """`pem` is the certificate's file, and `both` has its key too."""
    secret, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={label}")
    made = SimpleNamespace(
        secret=secret, name=name, pem=folder / f"{label}.pem", both=folder / f"{label}.both"
    )
    issuer = issuer or made
    signed = (
        x509.CertificateBuilder(issuer.name, name, secret.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(2))
        .not_valid_after(now + timedelta(days))
        .add_extension(x509.SubjectAlternativeName([host]), critical=False)
        .add_extension(x509.BasicConstraints(label == "authority", None), critical=True)
        .sign(issuer.secret, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    made.pem.write_bytes(signed.public_bytes(pem))
    key = secret.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    made.both.write_bytes(key + made.pem.read_bytes())
    return made


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    authority = certificate(folder, "authority")
    return {
        "authority": authority,
        "own": certificate(folder, "own"),
        "signed": certificate(folder, "signed", issuer=authority),
        "expired": certificate(folder, "expired", issuer=authority, days=-1),
        "named": certificate(folder, "named", x509.DNSName("door.example")),
    }


@pytest.fixture(params=["rtsp", "http"])
def source(request):
    if request.param == "rtsp":
        yield request.getfixturevalue("server").url()
    else:
        with http_camera(jpegs, MOTION_JPEG) as url:
            yield url


def test_a_self_signed_camera_is_recorded_with_a_warning(source, certificates, key, tmp_path):
    with behind_tls(source, certificates["own"].both) as url:
        options = "-o", tmp_path, "-r", key.public, "--cover-all", "--duration", "0.5"
        result = run_cli("record", url, *options)
    assert result.returncode == 0 and finished(tmp_path)
    assert "--tls-ca" in result.stderr


def test_a_given_certificate_is_checked(source, certificates):

    def connects(served, trusted, name=None):
        with behind_tls(source, certificates[served].both) as url:
            address = Address(url, SCHEMES, "NO_SUCH", Trust(certificates[trusted].pem, name))
            try:
                Camera(address, 120).close()
            except CameraLost as error:
                assert "certificate" in str(error)
                return False
        return True

    assert connects("own", "own") and connects("signed", "authority")
    assert connects("named", "named", "door.example")
    assert not connects("own", "authority") and not connects("expired", "authority")
    assert not connects("named", "named") and not connects("named", "named", "gate.example")


@contextmanager
def hls_camera(folder, fault=None):
    """Serves 30 frames in three parts, to the user `u` with the password `p`."""
    coding = "-f lavfi -i testsrc2=s=96x64:r=10:d=3 -c:v libx264 -g 10 -hls_time 1"
    ffmpeg(*coding.split(), folder / "door.m3u8")

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if fault and self.path == "/door1.ts":
                return fault(self, (folder / "door1.ts").read_bytes())
            if self.headers["Authorization"] == f"Basic {base64.b64encode(b'u:p').decode()}":
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="door"')
            return self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://u:p@127.0.0.1:{server.server_port}/door.m3u8"
        finally:
            server.shutdown()


def test_every_part_of_hls_is_checked_like_its_playlist(certificates, tmp_path):
    def frames(url, trust):
        with closing(Camera(Address(url, SCHEMES, "NO_SUCH", trust), 120)) as camera:
            return len(list(camera.packets()))

    named = certificates["named"]
    trust = Trust(named.pem, "door.example")
    with (
        hls_camera(tmp_path) as plain,
        behind_tls(plain, named.both) as url,
        behind_tls(plain, certificates["own"].both) as elsewhere,
    ):
        assert frames(url, None) == frames(url, trust) == 30
        with pytest.raises(LoginRefused):
            frames(url.replace("u:p", "u:wrong"), trust)
        playlist = tmp_path / "door.m3u8"
        moved = elsewhere.replace("door.m3u8", "door2.ts")
        playlist.write_text(playlist.read_text().replace("door2.ts", moved))
        with pytest.raises(CameraLost, match="certificate"):
            frames(url, trust)


def cut_short(handler, part):
    handler.send_response(200)
    handler.send_header("Content-Length", len(part))
    handler.end_headers()
    handler.wfile.write(part[: len(part) // 2])


def redirected_out_of_tls(handler, part):
    if handler.headers["Host"] == (plain := f"127.0.0.1:{handler.server.server_port}"):
        handler.send_response(200)
        handler.end_headers()
        handler.wfile.write(part)
    else:
        handler.send_response(302)
        handler.send_header("Location", f"http://{plain}{handler.path}")
        handler.end_headers()


@pytest.mark.parametrize(
    ("fault", "cause"), [(cut_short, "cut short"), (redirected_out_of_tls, "not behind TLS")]
)
def test_a_faulty_part_of_hls_ends_the_stream(fault, cause, certificates, tmp_path):
    named = certificates["named"]
    with hls_camera(tmp_path, fault) as plain, behind_tls(plain, named.both) as url:
        address = Address(url, SCHEMES, "NO_SUCH", Trust(named.pem, "door.example"))
        with pytest.raises(CameraLost, match=cause), closing(Camera(address, 120)) as camera:
            list(camera.packets())


@pytest.mark.parametrize("trusted", [None, "named", "authority"])
def test_publishing_checks_a_certificate_likewise(trusted, server, certificates, key, tmp_path):
    named = certificates["named"]
    options = ["--tls-ca", named.pem, "--tls-name", "door.example"]
    if trusted:
        options += ["--publish-tls-ca", certificates[trusted].pem]
        options += ["--publish-tls-name", "door.example"]
    with (
        behind_tls(server.url(), named.both) as url,
        behind_tls(server.url("wall"), named.both) as wall,
        recording([url], tmp_path, key, "--publish", wall, *options) as process,
    ):
        if trusted == "authority":
            said = next(line for line in process.stderr if "publish" in line)
            assert "TLS failed" in said and not server.received
        else:
            wait_until(lambda: server.received or process.poll() is not None)
        assert ("not checked" in stop(process)) == (trusted is None)
    assert finished(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("rtsp://127.0.0.1:1/a --tls-ca {pem}", 2, "does not use TLS"),
        ("rtsps://127.0.0.1:1/a --tls-name door", 2, "needs --tls-ca"),
        ("rtsps://127.0.0.1:1/a --publish-tls-ca {pem}", 2, "needs --publish"),
        ("rtsps://127.0.0.1:1/a --tls-ca {pem}.gone", 1, "cannot read"),
        ("rtsps://127.0.0.1:1/a --tls-ca {other}", 1, "no certificate"),
    ],
)
def test_a_check_that_cannot_be_made_is_refused(
    arguments, status, cause, certificates, key, tmp_path
):
    words = [w.format(pem=certificates["own"].pem, other=key.path) for w in arguments.split()]
    result = run_cli("record", *words, "-o", tmp_path, "-r", key.public, "--cover-all")
    assert result.returncode == status and cause in result.stderr
