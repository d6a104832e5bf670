"""Corrects footage in Chromium, and looks at what is then protected."""

import shutil

import numpy as np
from selenium.webdriver import Keys

import pixveil
from footage import read_frames, read_sound
from pixveil.detect import DetectSettings
from pixveil.regions import document_file
from pixveil.review.find import write_regions
from pixveil.viewer.lock import IdleLock
from support import ROOT
from viewer.scenes import FRAMES, SIZE, known, missed


def shares(x, y):
    return x / SIZE[0], y / SIZE[1]


def saved(walk):
    return document_file.load(walk.regions).clips[0]


def test_a_missed_person_is_drawn_and_a_span_muted(page, serve, walk, key, tmp_path):
    page.open(serve(walk.clip, review=walk.regions).url)
    page.click("#rail", 1.55 / 3)
    page.shows(index=15)
    page.drag("#screen", shares(*missed(15)[:2]), shares(*missed(15)[2:]))
    page.until(lambda: page.count("#sound-tools[hidden]") and page.find("#sound").is_displayed())
    page.drag("#sound", (1 / 3, 0.5), (1.5 / 3, 0.5))
    page.click("#mute")
    page.drag("#sound", (2 / 3, 0.5), (2.5 / 3, 0.5))
    page.until(lambda: page.count("#muted span"))
    page.press("v")
    page.until(lambda: page.count("#muted span") == page.count(".card .filled") == 2)
    page.settle()
    page.press(Keys.HOME, "h", Keys.SPACE)
    fetched = (
        "return performance.getEntriesByType('resource').some(r => r.name.includes('sound/2'))"
    )
    page.until(lambda: page.driver.execute_script(fetched))
    page.press("e")
    page.until(lambda: page.read("#finish-command").endswith(f"{walk.regions} --keep-sound"))

    public = tmp_path / "public.mkv"
    pixveil.protect(walk.clip, public, key.public, regions=walk.regions, keep_sound=True)
    frames = zip(read_frames(public), read_frames(walk.clip), range(FRAMES), strict=True)
    for protected, source, number in frames:
        hidden = (protected != source).any(axis=2)
        for left, top, right, bottom in (known(number), missed(number)):
            assert hidden[top:bottom, left:right].all()
        assert hidden.mean() < 0.1
    heard, spoken = (
        read_sound(path)[:48000].reshape(-1, 160) for path in (public, walk.clip)
    )  # 10 ms
    assert not heard[101:149].any()
    assert np.abs(np.fft.rfft(heard[201:249].ravel())).argmax() == 480  # 1 kHz, for 0.48 s
    for kept in (slice(99), slice(151, 199), slice(251, None)):
        assert np.array_equal(heard[kept], spoken[kept])


def test_boxes_are_moved_split_merged_named_and_deleted(page, serve, walk):
    before, name = saved(walk), "<img src=x onerror=alert(1)> &amp;"
    page.open(serve(walk.clip, review=walk.regions).url)
    page.drag("#screen", shares(210, 30), shares(220, 40))
    page.settle()
    assert page.count(".target i")
    page.drag("#screen", shares(231, 65), shares(240, 74))
    page.until(lambda: saved(walk).at(0)[0][1].box == (210, 20, 240, 74))
    page.settle()
    assert page.count(".target[style*='6.25%']")
    page.press(Keys.DOWN, Keys.DOWN, holding=Keys.ALT)
    page.until(lambda: saved(walk).at(0)[0][1].box == (210, 24, 240, 78))

    page.click("#rail", 2.05 / 3)
    page.shows(index=20)
    page.press("s")
    page.until(lambda: page.count(".card") == 2)
    assert [(t.person, t.first, t.last) for t in saved(walk).tracks] == [(1, 0, 19), (2, 20, 29)]
    page.click(".card[data-person='2']")
    page.press("r", name, Keys.ENTER)
    page.until(lambda: page.read(".card[data-person='2'] .name") == name)
    page.settle()
    assert page.read(".box span") == page.read(".bar.chosen") == name
    assert page.count("img") == 1
    page.click(".card[data-person='1']", shift=True)
    page.press("m")
    page.until(lambda: page.count(".card") == 1)
    assert [person.name for person in saved(walk).people] == [name]
    page.press(Keys.DELETE, holding=Keys.SHIFT)
    page.until(lambda: not page.count(".card, .box"))

    page.driver.refresh()  # The way back is the server's, so it outlasts the tab.
    page.until(lambda: page.count("#undo:enabled"))
    page.press(*"z" * 7, holding=Keys.CONTROL)
    page.until(lambda: page.count("#undo:disabled"))
    assert saved(walk) == before


def test_the_queue_leads_from_an_audit_to_a_hidden_person(page, serve, tiny_path, tmp_path):
    (folder := tmp_path / "in").mkdir()
    shutil.copy(ROOT / "samples/astronaut.jpg", folder)
    regions, settings = tmp_path / "in.json", DetectSettings(model=str(tiny_path))
    write_regions(folder, regions, settings, files=list(folder.iterdir()))
    page.open(serve(folder, review=regions, audit_model=str(tiny_path)).url)
    page.press("f")
    page.until(lambda: page.read("#queue-note") == "The audit finds nobody who shows.")
    document = document_file.load(regions)
    for _ in document.clips[0].tracks:
        page.click(".box", 0.02, 0.5)
        page.press(Keys.DELETE)
        page.settle()
    page.press("f")
    page.until(lambda: page.count(".moment.showing"))
    page.press("q")
    page.until(lambda: page.count(".box.alarm"))
    page.press("y")
    page.until(lambda: page.count(".card") and not page.count(".moment.showing"))
    pixveil.protect(folder / "astronaut.jpg", tmp_path / "a.png", regions=regions, cover_only=True)
    assert (read_frames(tmp_path / "a.png")[0][80:170, 185:265] == 127).all()  # her face


def test_an_idle_page_locks_and_comes_back_where_it_was(page, serve, protected):
    now = [0]
    lock = IdleLock(60, lambda: now[0])
    page.open(serve(protected / "regions.mkv", lock=lock).url)
    page.press("a", Keys.END)
    page.shows(number=25, show="all")
    now[0] = 60
    page.until(lambda: page.read("#shut h2") == "Locked")
    assert page.pixels() is None
    assert "regions.mkv" not in page.driver.page_source
    lock.unlock()
    page.shows(number=25, show="")
