"""Starts the system's Chromium, which can then reach nothing but the loopback interface."""

from selenium import webdriver

FLAGS = (
    "--headless=new",
    "--no-sandbox",  # The sandbox does not start as root, nor in most containers.
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,940",
)


def start(browser, driver):
    """With both programs named, Selenium downloads nothing."""
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in FLAGS:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))
