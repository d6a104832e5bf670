"""Drives the page in Chromium, as a user does, and looks at the pixels that it draws."""

import queue
import shutil
import webbrowser

import numpy as np
import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select

import pixveil
from footage import SIZE, boxes_in, read_frames
from viewer.page import PATIENCE, Page


def zones(number):
    """Masks of what only the first person covers, and of all that the second does."""
    first, second = (np.zeros(SIZE[::-1], bool) for _ in range(2))
    for mask, (left, top, width, height) in zip((first, second), boxes_in(number), strict=True):
        mask[top : top + height, left : left + width] = True
    return first & ~second, second


def visible(drawn, source, number):
    """Whether each of the two people is drawn as the source has them, JPEG aside."""
    error = np.abs(drawn.astype(int) - source).mean(axis=2)
    errors = [error[mask].mean() for mask in zones(number)]
    assert all(value < 6 or value > 25 for value in errors), errors
    return [value < 6 for value in errors]


@pytest.mark.parametrize("name", ["regions.mkv", "sealed.mp4", "frames.mkv"])
def test_a_video_opens_protected_then_plays_seeks_and_steps(page, serve, protected, small, name):
    source = read_frames(small.clip)
    page.open(serve(protected / name).url)
    assert (page.text("#name"), page.text("#verdict")) == (name, "Verified")
    assert page.count(".bar") == page.count(".card") == (0 if "frames" in name else 2)
    assert visible(page.pixels(), source[0], 1) == [False, False]

    page.find("#show-everyone").click()
    page.press(Keys.SPACE)
    page.shows(number=25, show="all")
    page.until(lambda: page.find("#play").accessible_name == "Play")
    page.click("#rail", 1.45 / 2.5)
    page.shows(number=15)
    assert visible(page.pixels(), source[14], 15) == [True, True]
    page.press(*[Keys.LEFT] * 6, Keys.RIGHT)
    page.until(lambda: page.text("#frame") == "frame 10")
    page.press(Keys.HOME, "p")
    page.shows(number=1, show="")
    assert visible(page.pixels(), source[0], 1) == [False, False]


@pytest.mark.parametrize("control", ["#show-everyone", ".card", "#forward"])
def test_space_plays_straight_after_a_click(page, serve, protected, control):
    page.open(serve(protected / "regions.mkv").url)
    page.driver.execute_script(  # As a busy browser does, which puts input before timers.
        "const timer = setTimeout;"
        "onkeydown = () => (setTimeout = timer);"
        "setTimeout = (call, delay) => timer(call, delay || 60000);"
    )
    page.find(control).click()
    page.press(Keys.SPACE)
    page.shows(number=25)


def test_space_presses_a_control_that_the_keyboard_reached(page, serve, protected):
    page.open(serve(protected / "regions.mkv").url)
    page.find("#show-nobody").click()
    page.press(Keys.TAB, Keys.SPACE)
    page.shows(show="all", number=1)
    assert page.find("#play").accessible_name == "Play"


@pytest.mark.parametrize("name", ["regions.mkv", "sealed.mp4", "regions.png", "sealed.jpg"])
def test_a_click_reveals_one_person_and_the_export_holds_only_them(
    page, serve, protected, small, key, logged, tmp_path, name
):
    video = name.endswith((".mkv", ".mp4"))
    source = read_frames(small.clip if video else small.picture)[0]
    page.open(serve(protected / name, reason="case 7").url)
    page.click("#screen", 12 / 96, 12 / 64)
    page.shows(show="1")
    assert visible(page.pixels(), source, 1) == [True, False]

    suffix = ".mkv" if video else ".png"
    page.find("#export-open").click()
    Select(page.find("#export-format")).select_by_value(suffix)
    page.find("#export-start").click()
    page.exported()
    export, report = sorted((tmp_path / "exports").iterdir())
    assert page.exported()[:2] == [f"Saved {export}", f"Its report is {report}"]
    assert logged.lines() == [
        ("view", [], "case 7"),
        ("view", [1], "case 7"),
        ("export", [1], "case 7"),
    ]
    pixveil.reveal(protected / name, tmp_path / f"same{suffix}", key.path, tracks=[1])
    assert np.array_equal(read_frames(export), read_frames(tmp_path / f"same{suffix}"))

    page.find("#export-close").click()
    page.click("#screen", 40 / 96, 55 / 64, shift=True)
    page.shows(show="1,2")
    assert visible(page.pixels(), source, 1) == [True, True]


def test_the_keyboard_alone_exports_a_part(page, serve, protected, logged, tmp_path):
    page.open(serve(protected / "regions.mkv").url)
    page.press("n", "n", Keys.RIGHT, Keys.RIGHT)
    page.shows(show="2", number=3)
    page.press("i", *[Keys.RIGHT] * 4)
    page.shows(number=7)
    page.press("o", "e", Keys.TAB, Keys.TAB, "a request", Keys.ENTER)
    page.exported()
    assert len(read_frames(tmp_path / "exports" / "regions.person-2.mp4")) == 5
    assert logged.lines()[-1] == ("export", [2], "a request")
    page.press(Keys.ESCAPE)
    page.until(lambda: not page.find("#export").is_displayed())
    page.press(Keys.ESCAPE)
    page.shows(show="")


def test_a_damaged_frame_shows_as_failed_and_the_rest_plays(page, serve, damaged):
    page.open(serve(damaged).url)
    assert page.text("#verdict") == "Damaged"
    assert page.find("#damage").is_displayed()
    page.until(lambda: page.count("#gaps span"))
    page.press("a")
    page.click("#rail", 1.25 / 2.5)
    page.shows(failed="true", start=1_200_000)
    assert page.find("#notice.failed").is_displayed()
    assert page.pixels() is None
    page.press(Keys.SPACE)
    page.shows(number=25, failed="false")
    assert not page.find("#notice").is_displayed()


def test_without_the_token_there_is_no_page(page, serve, protected):
    origin = serve(protected / "regions.mkv").url.rsplit("/", 2)[0]
    page.driver.get(origin + "/")
    status = "return performance.getEntriesByType('navigation')[0].responseStatus"
    assert page.driver.execute_script(status) == 403
    assert not page.count("canvas")
    assert "regions" not in page.driver.page_source


def test_names_that_hold_html_stay_text(page, serve, protected, small, other_key, tmp_path):
    name = "<img src=x onerror=\"document.title='run'\"><b>&amp;"
    (folder := tmp_path / "in").mkdir()
    shutil.copy(protected / "regions.png", folder / f"{name}.png")
    pixveil.protect(small.picture, folder / "other.png", other_key.public, mode="frames")
    page.open(serve(folder, reason=name).url)
    assert page.text("#name") == page.text("#file-list button") == f"{name}.png"
    page.press("n", "e")
    assert page.find("#export-reason").get_property("value") == name
    page.find("#export-start").click()
    page.until(lambda: name in page.text("#export-result"))
    assert (page.count("img"), page.count("b"), page.driver.title) == (1, 0, "pixveil")

    page.find("#export-close").click()
    page.press("]")  # A file for another key is an error of its own, not of the folder.
    page.until(lambda: page.count("#notice.failed"))
    assert page.pixels() is None
    page.press("[")
    page.until(lambda: page.pixels() is not None)


def test_the_redirect_file_leads_to_the_page(driver, serve, protected, monkeypatch):
    viewer, given = serve(protected / "regions.png"), queue.Queue()
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr(webbrowser, "open", lambda url: given.put(url) or True)
    viewer.open_in_browser()
    driver.get(given.get(timeout=PATIENCE))
    page = Page(driver)
    page.until(lambda: driver.current_url == viewer.url and page.count("#verdict"))
    page.until(lambda: page.text("#verdict") == "Verified")
    driver.get("about:blank")
