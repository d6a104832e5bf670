"""The page in Chromium, as a user works it."""

import base64

import cv2
import numpy as np
import pytest
from selenium.common import TimeoutException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

PATIENCE = 90  # seconds; only a failure waits this long


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.actions = 0  # clicks, drags and keys

    def open(self, url, patience=PATIENCE):
        self.driver.get(url)
        self.until(lambda: self.read("#verdict") in ("Verified", "Damaged"))
        self.until(
            lambda: self.read("#people-hint") and "Finding" not in self.read("#people-hint"),
            patience,
        )
        self.shows(start=0)
        if self.count(".card"):
            self.shows(index=0)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def count(self, selector):
        return len(self.driver.find_elements(By.CSS_SELECTOR, selector))

    def text(self, selector):
        return self.find(selector).text

    def read(self, selector):
        """The text of an element, even of one that is hidden or being redrawn."""
        script = "return document.querySelector(arguments[0])?.textContent ?? ''"
        return self.driver.execute_script(script, selector)

    def until(self, condition, patience=PATIENCE):
        try:
            WebDriverWait(self.driver, patience, patience / 3000).until(lambda _: condition())
        except TimeoutException:
            said = self.read("#notice"), self.read("#toast")
            pytest.fail(f"the page stayed at {self.on_screen()}, and said {said}")

    def on_screen(self):
        return self.driver.execute_script("return {...document.getElementById('screen').dataset}")

    def shows(self, **wanted):
        self.until(
            lambda: {k: str(v) for k, v in wanted.items()}.items() <= self.on_screen().items()
        )

    def settle(self):
        """Waits until every edit is saved and on screen, and every drawn box followed."""
        self.until(lambda: not self.count("[aria-busy=true], #following:not([hidden])"))

    def exported(self, patience=PATIENCE):
        """Waits for an export, and returns the lines of its result."""
        self.until(
            lambda: self.count("#export-result:is([data-outcome=saved], [data-outcome=failed])"),
            patience,
        )
        return self.read("#export-result").splitlines()

    def press(self, *keys, holding=None):
        self.actions += len(keys)
        actions = ActionChains(self.driver)
        if holding:
            actions.key_down(holding).send_keys(*keys).key_up(holding).perform()
        else:
            actions.send_keys(*keys).perform()

    def drag(self, selector, start, end):
        """Between two points, given as shares of the element's size."""
        self.actions += 1
        actions = self._moved(ActionChains(self.driver, 0), selector, *start).click_and_hold()
        self._moved(actions, selector, *end).release().perform()

    def click(self, selector, across=0.5, down=0.5, *, shift=False):
        """At a point given as shares of the element's size."""
        self.actions += 1
        actions = self._moved(ActionChains(self.driver, 0), selector, across, down)
        if shift:
            actions.key_down(Keys.SHIFT).click().key_up(Keys.SHIFT).perform()
        else:
            actions.click().perform()

    def _moved(self, actions, selector, across, down):
        # In one step, since the page may redraw the element between two.
        script = "return document.querySelector(arguments[0]).getBoundingClientRect()"
        box = self.driver.execute_script(script, selector)
        point = box["x"] + across * box["width"], box["y"] + down * box["height"]
        actions.w3c_actions.pointer_action.move_to_location(*map(round, point))
        actions.w3c_actions.key_action.pause()
        return actions

    def pixels(self):
        url = self.driver.execute_script("return document.getElementById('picture').toDataURL()")
        data = base64.b64decode(url.partition(",")[2])
        return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if data else None
