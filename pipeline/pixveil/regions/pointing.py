"""Says whom a point in a clip means, and where to point at somebody."""

from pixveil.errors import UsageError
from pixveil.regions.disclosure import gives_way, window
from pixveil.regions.document import Box, Clip, Keyframe

_SUGGESTED = 6  # People who are named when the point is on nobody.


def check_inside(clip: Clip, seconds: float, x: float, y: float) -> None:
    if seconds > clip.seconds(clip.frames) and clip.frames > 1:
        raise UsageError(f"{seconds:g} s is past the end, at {clip.seconds(clip.frames):.1f} s")
    if not (0 <= x < clip.width and 0 <= y < clip.height):
        raise UsageError(f"{x:g},{y:g} is outside the picture of {clip.width}x{clip.height}")


def people_at(clip: Clip, seconds: float, x: float, y: float) -> list[int]:
    """Those whom the point may mean, the likeliest first. Raises if there is none."""
    check_inside(clip, seconds, x, y)
    frame = clip.frame_at(seconds)
    placed = [(track.person, each) for track, each in clip.at(frame) if not gives_way(track)]
    people = [(person, each) for person, each in placed if person is not None]

    def off_centre(each: Keyframe) -> float:
        """People point anywhere from head to foot, but at the middle from side to side."""
        left, top, right, bottom = each.body or each.box
        across, down = (
            (2 * x - left - right) / (right - left),
            (2 * y - top - bottom) / (bottom - top),
        )
        return abs(across) + abs(down) / 2

    def holds(box: Box) -> bool:
        return box[0] <= x < box[2] and box[1] <= y < box[3]

    hit = [pair for pair in people if holds(pair[1].body or pair[1].box)]
    on_somebody = any(holds(each.body or each.box) and not each.slack for _, each in placed)
    if not on_somebody:  # Just beside a body will do, unless that is where somebody else is.
        hit = hit or [pair for pair in people if pair[1].body and holds(window(pair[1].body))]
    if hit:
        return list(
            dict.fromkeys(person for person, _ in sorted(hit, key=lambda p: off_centre(p[1])))
        )
    nearest = sorted(people, key=lambda pair: off_centre(pair[1]))[:_SUGGESTED]
    places = " ".join(_middle(each) for _, each in nearest)
    who = "whoever it is cannot be followed from" if on_somebody else "nobody was found at"
    raise UsageError(
        f"{who} {x:g},{y:g} at {seconds:g} s",
        "point at a moment when they are in full view"
        + (f"; people then are at {places}" if places else ""),
    )


def point_at(clip: Clip, person: int) -> str:
    """A `SECONDS:X,Y` from the middle of their time in sight."""
    keyframes = [each for track in clip.tracks_of(person) for each in track.keyframes]
    seen = [each for each in keyframes if not each.slack] or keyframes
    chosen = seen[len(seen) // 2]
    return f"{clip.seconds(chosen.frame):.3f}".rstrip("0").rstrip(".") + f":{_middle(chosen)}"


def _middle(keyframe: Keyframe) -> str:
    left, top, right, bottom = keyframe.body or keyframe.box
    return f"{(left + right) // 2},{(top + bottom) // 2}"
