"""The editor's corrections, as changes to a clip."""

import copy
import json
import random

import pytest

from pixveil.errors import UsageError
from pixveil.regions import document_file
from pixveil.regions.document import Clip, Document, Keyframe, Person, ProposedJoin, Track
from pixveil.review import edit
from pixveil.review.draft import DocumentStore, Draft
from pixveil.review.moments import JOIN, SHOWING, moments


def walking(person, first, last, top):
    boxes = (Keyframe(n, (10 + 2 * n, top, 30 + 2 * n, top + 40)) for n in (first, last))
    return Track(person, list(boxes), person)


@pytest.fixture
def clip():
    """1 and 2 are one walker, in two pieces. 3 walks beside the second."""
    tracks = [walking(1, 0, 19, 10), walking(2, 25, 59, 10), walking(3, 30, 59, 70)]
    joins = [ProposedJoin(1, 2, 0.9), ProposedJoin(1, 3, 0.5)]
    times, people = [100_000 * n for n in range(61)], [Person(n) for n in (1, 2, 3)]
    return Clip("a.mp4", 200, 120, times, people=people, tracks=tracks, joins=joins)


def hidden(clip):
    return [sorted(keyframe.box for _, keyframe in clip.at(n)) for n in range(clip.frames)]


def test_two_people_on_screen_at_once_are_never_merged_nor_proposed(clip):
    with pytest.raises(UsageError):
        edit.merge(clip, [2, 3])
    assert [m.people for m in moments(clip) if m.kind == JOIN] == [(1, 2), (1, 3)]
    merged = edit.merge(clip, [1, 2])
    assert [track.person for track in merged.tracks] == [1, 1, 3]
    assert (merged.joins, hidden(merged)) == ([], hidden(clip))


def test_an_unknown_box_goes_only_to_somebody_who_is_not_elsewhere(clip):
    clip.tracks[2].person = None
    with pytest.raises(UsageError):
        edit.assign(clip, 3, 2)
    assert [track.id for track in edit.assign(clip, 3, 1).tracks_of(1)] == [1, 3]


def test_a_split_changes_who_it_is_and_no_box(clip):
    split = edit.split(clip, 2, 40)
    assert [(t.person, t.first, t.last) for t in split.tracks[1:3]] == [(2, 25, 39), (4, 40, 59)]
    assert hidden(split) == hidden(clip)


@pytest.mark.parametrize("body", [False, True])
def test_a_move_uncovers_nothing_in_other_frames(clip, body):
    moved = edit.place(clip, 2, 40, (100, 20, 110, 40), body=body).tracks[1]
    assert (moved.at(40).body if body else moved.at(40).box) == (100, 20, 110, 40)
    for frame in {*range(25, 60)} - {40}:
        new, old = moved.at(frame).box, clip.tracks[1].at(frame).box
        assert min(old[0] - new[0], old[1] - new[1], new[2] - old[2], new[3] - old[3]) >= 0
        assert new == old or abs(frame - 40) < 5


def test_a_later_span_replaces_the_part_of_another_that_it_covers(clip):
    for start, end, kind in ((1, 4, "mute"), (2, 3, "bleep"), (3.5, 9, None)):
        clip = edit.set_sound(clip, start, end, kind)
    spans = [(span.start, span.end, span.kind) for span in clip.muted]
    assert spans == [(1, 2, "mute"), (2, 3, "bleep"), (3, 3.5, "mute")]


def test_what_an_audit_saw_stays_in_the_queue_until_all_of_it_is_hidden(clip):
    seen = [(5, (150, 60, 170, 100)), (6, (152, 60, 172, 100))]
    for frame, box in seen:
        assert [m.frame for m in moments(clip, [seen]) if m.kind == SHOWING] == [frame]
        clip = edit.draw(clip, frame, box)
    assert SHOWING not in [moment.kind for moment in moments(clip, [seen])]


def test_any_run_of_edits_is_saved_whole_and_can_be_undone(clip, tmp_path):
    chance, path, history = random.Random(7), tmp_path / "a.json", [copy.deepcopy(clip)]
    draft = Draft(DocumentStore(path, Document([clip])))

    def any_edit(clip):
        frame, left, top = chance.randrange(60), chance.randrange(-30, 210), chance.randrange(120)
        box = left, top, left + chance.randrange(60), top + chance.randrange(60)
        track = chance.choice([track.id for track in clip.tracks] or [1])
        one, other = chance.choices([person.id for person in clip.people] or [1], k=2)
        function, *arguments = chance.choice(
            [
                (edit.draw, frame, box),
                (edit.draw_area, box),
                (edit.place, track, frame, box),
                (edit.cut, track, frame),
                (edit.split, one, frame),
                (edit.merge, [one, other]),
                (edit.rename, one, '"tracks": [] \ud800'),
                (edit.set_sound, frame / 10, top / 10, chance.choice(["mute", "bleep", None])),
                chance.choice([(edit.delete_track, track), (edit.delete_people, [one])]),
            ]
        )
        return function(clip, *arguments)

    while len(history) < 100:
        try:
            draft.apply(any_edit)
        except UsageError:
            continue
        assert document_file.from_json(json.loads(path.read_text())).clips == [draft.clip]
        history.append(copy.deepcopy(draft.clip))
    for expected in reversed(history[:-1]):
        draft.undo()
        assert draft.clip == expected
    draft.redo()
    assert document_file.load(path).clips == [history[1]]
