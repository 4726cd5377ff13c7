"""Finding Chromium, and running it with no way to the network. Playwright is imported on use."""

import asyncio
import importlib.util
import logging
import os
import shutil
from contextlib import suppress
from typing import TYPE_CHECKING

import psutil

from crawlctl.rules.body_store import PROVIDERS
from crawlctl.rules.errors import UsageError

if TYPE_CHECKING:
    from playwright.async_api import Browser, CDPSession, Playwright

SETTING = "CRAWLCTL_CHROMIUM"
PROGRAMS = ("chromium", "chromium-browser", "google-chrome-stable", "google-chrome")
START_SECONDS = 60
ANSWER_SECONDS = 10
MAX_SCRIPT_HEAP_MB = 512

# This list takes the place of Playwright's, since Chromium reads only the last.
_FEATURES_OFF = (
    # These would change a URL, or call home.
    "HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,MediaRouter,OptimizationHints",
    "NetworkTimeServiceQuerying,PreconnectToSearch,AimEnabled,LensOverlay",
    # These get in the way of a driver.
    "PaintHolding,DestroyProfileOnBrowserClose,AvoidCorsURLLoaderRestartOnRedirect",
    # These start processes for each window that no page uses, and nearly double its cost.
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI",
    "WebUIReloadButton,PreloadTopChromeWebUI,SpareRendererForSitePerProcess",
    # This builds a tab's frame anew for each page, which adds a quarter to its cost.
    "RenderDocument",
)
_FLAGS = (
    # Whatever is not intercepted goes to a proxy whose name, like every other, does not resolve.
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    f"--js-flags=--max-old-space-size={MAX_SCRIPT_HEAP_MB}",
    "--disable-gpu",
    f"--disable-features={','.join(_FEATURES_OFF)}",
)
_OUR_SECRETS = ("CRAWLCTL_", "TEMPORAL_", "PG", *PROVIDERS)

log = logging.getLogger(__name__)


async def find_chromium() -> str:
    """By the setting, on PATH, or Playwright's own. Raises UsageError with what to install."""
    if importlib.util.find_spec("playwright") is None:
        raise UsageError(
            "This needs the browser extra; in crawlctl's folder, run `uv sync --all-extras` "
            "or `pip install '.[browser]'`."
        )
    if named := os.environ.get(SETTING):
        if program := shutil.which(os.path.expanduser(named)):
            return program
        raise UsageError(f"{SETTING} is {named!r}, which is no program; correct or unset it.")
    if program := next(filter(None, map(shutil.which, PROGRAMS)), None):
        return program
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        if program := shutil.which(playwright.chromium.executable_path):
            return program
    raise UsageError(
        "This needs Chromium; install your system's chromium package, or run "
        f"`playwright install chromium`, or set {SETTING} to a browser's path."
    )


class Chromium:
    """A browser and its Playwright driver. Each ends when the pipe from its parent closes."""

    def __init__(
        self, driver: "Playwright", browser: "Browser", session: "CDPSession", pid: int
    ) -> None:
        self.browser = browser
        self.is_stopped = False
        self._driver = driver
        self._session = session
        self._process = psutil.Process(pid)

    @classmethod
    async def start(cls, program: str) -> "Chromium":
        from playwright.async_api import async_playwright

        driver = await async_playwright().start()
        try:
            async with asyncio.timeout(START_SECONDS):
                browser = await _launch(driver, program)
                session = await browser.new_browser_cdp_session()
                processes = (await session.send("SystemInfo.getProcessInfo"))["processInfo"]
            pid = next(process["id"] for process in processes if process["type"] == "browser")
            log.info("Started Chromium %s, as process %d.", browser.version, pid)
            return cls(driver, browser, session, pid)
        except BaseException:
            await _stop(driver)
            raise

    async def answers(self) -> bool:
        if self.is_stopped:
            return False
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self._session.send("Browser.getVersion")
        except Exception:  # a lost driver raises a bare Exception
            return False
        return True

    async def stop(self) -> None:
        """It holds nothing worth saving, and one that hangs would not close when asked."""
        if self.is_stopped:
            return
        self.is_stopped = True
        with suppress(psutil.Error):
            for process in (*self._process.children(recursive=True), self._process):
                with suppress(psutil.Error):
                    process.kill()
        await _stop(self._driver)


async def _launch(driver: "Playwright", program: str) -> "Browser":
    from playwright.async_api import Error

    async def launch(*, sandbox: bool) -> "Browser":
        return await driver.chromium.launch(
            executable_path=program,
            args=_FLAGS,
            ignore_default_args=["--disable-popup-blocking"],
            env={k: v for k, v in os.environ.items() if not k.startswith(_OUR_SECRETS)},
            chromium_sandbox=sandbox,
            # The worker lets its pages finish first.
            handle_sigint=False,
            handle_sigterm=False,
        )

    if os.geteuid():
        try:
            return await launch(sandbox=True)
        except Error as error:
            if "sandbox" not in error.message.lower():
                raise
    log.warning("Chromium runs without its sandbox, which needs user namespaces and no root.")
    return await launch(sandbox=False)


async def _stop(driver: "Playwright") -> None:
    with suppress(Exception):  # it may be dead already
        async with asyncio.timeout(ANSWER_SECONDS):
            await driver.stop()
