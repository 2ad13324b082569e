"""Headless Chromium, kept off the network."""

import os
import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright

_NAMES = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")


@asynccontextmanager
async def chromium():
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    assert program, "No browser was found. scripts/ensure_test_tools.sh installs one."
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )
        try:
            yield browser
        finally:
            await browser.close()
