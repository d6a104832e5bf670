"""GStreamer's RTSP server on loopback, run by the system's Python: PORT CLIP [USER PASSWORD].

/camera plays the Matroska CLIP in real time, from its start for each client. /wall takes a
published stream. Each frame that passes prints: sent|received, monotonic seconds, its last bytes.
"""

import sys
import time

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
gi.require_version("GstPbutils", "1.0")
gi.require_version("GstRtsp", "1.0")
from gi.repository import GLib, Gst, GstPbutils, GstRtsp, GstRtspServer  # noqa: E402

TAIL = 24
FRAMES = "h264parse ! video/x-h264,alignment=au ! identity name=tap"


def tapped(label, launch):
    def passed(_pad, probe):
        buffer = probe.get_buffer()
        tail = buffer.extract_dup(max(0, buffer.get_size() - TAIL), TAIL)
        sys.stdout.write(f"{label} {time.monotonic()} {tail.hex()}\n")
        sys.stdout.flush()
        return Gst.PadProbeReturn.OK

    def configure(_factory, media):
        pad = media.get_element().get_by_name("tap").get_static_pad("src")
        pad.add_probe(Gst.PadProbeType.BUFFER, passed)

    factory = GstRtspServer.RTSPMediaFactory()
    factory.set_launch(f"( {launch} )")
    factory.connect("media-configure", configure)
    return factory


def require_login(server, factories, user, password):
    token = GstRtspServer.RTSPToken()
    token.set_string("media.factory.role", "user")
    auth = GstRtspServer.RTSPAuth()
    auth.add_basic(GstRtspServer.RTSPAuth.make_basic(user, password), token)
    server.set_auth(auth)
    for factory in factories:
        permissions = GstRtspServer.RTSPPermissions()
        for name in ("media.factory.access", "media.factory.construct"):
            permissions.add_permission_for_role("user", name, True)
        factory.set_permissions(permissions)


def main(port, clip, *login):
    Gst.init(None)
    launch = f'filesrc location="{clip}" ! matroskademux name=d '
    launch += f"d.video_0 ! queue ! {FRAMES} sync=true ! rtph264pay name=pay0 config-interval=-1"
    if GstPbutils.Discoverer().discover_uri(Gst.filename_to_uri(clip)).get_audio_streams():
        launch += " d.audio_0 ! queue ! identity sync=true ! rtppcmapay name=pay1"
    camera = tapped("sent", launch)
    wall = tapped("received", f"rtph264depay name=depay0 ! {FRAMES} ! fakesink async=false")
    wall.set_transport_mode(GstRtspServer.RTSPTransportMode.RECORD)
    wall.set_latency(0)
    server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
    for path, factory in (("/camera", camera), ("/wall", wall)):
        factory.set_protocols(GstRtsp.RTSPLowerTrans.TCP)  # UDP would listen on all interfaces.
        server.get_mount_points().add_factory(path, factory)
    if login:
        require_login(server, [camera, wall], *login)
    if not server.attach(None):
        sys.exit("cannot listen")
    print("ready", flush=True)
    GLib.MainLoop().run()


if __name__ == "__main__":
    main(*sys.argv[1:])
