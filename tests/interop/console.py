"""Uses the console in headless Chromium, and saves a picture of each page.

Usage: console.py ORIGIN TOKEN FOLDER
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright


def check(page: Page, picture: Path) -> None:
    assert page.evaluate("getComputedStyle(document.body).margin") == "0px", "no style"
    overflow = page.evaluate("document.documentElement.scrollWidth - innerWidth")
    assert overflow <= 0, f"{picture.name} scrolls sideways"
    assert page.locator("main img, script").count() == 0, "stored text became markup"
    page.screenshot(path=picture)


def tour(page: Page, origin: str, token: str, stem: Path) -> None:
    """Signs in, searches and opens an exchange, all by keyboard."""

    def look(name: str) -> None:
        expect(page).to_have_title(f"{name} · Onlooker")
        check(page, stem.with_name(f"{stem.name}-{name.split()[0].lower()}.png"))

    def follow(name: str) -> None:
        page.get_by_role("link", name=name).first.press("Enter")

    page.goto(origin)
    look("Sign in")
    page.get_by_label("Admin token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("img")).to_have_count(6)
    look("Overview")

    follow("Exchanges")
    expect(page.locator("tbody tr")).to_have_count(50)
    look("Exchanges")
    follow("Older exchanges")
    page.wait_for_url("**from=*")
    page.get_by_role("searchbox").fill("SAFE onerror")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    with page.expect_download() as download:
        follow("Export CSV")
    assert len(download.value.path().read_text("utf-8-sig").splitlines()) == 2

    follow("Is this safe?")
    expect(page.locator(".timeline")).to_contain_text("<script>alert(2)</script>")
    look(" ".join(page.locator("h1").inner_text().split()[:2]))

    follow("Knowledge")
    look("Knowledge")

    follow("Servers")
    expect(page.locator(".diff .added").first).to_contain_text("Now it does more.")
    look("Servers")
    page.get_by_role("button", name="Sign out").press("Enter")
    expect(page).to_have_title("Sign in · Onlooker")


def main(origin: str, token: str, folder: str) -> None:
    complaints: list[str] = []
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            # Nothing but the console can be reached.
            args=[
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--no-proxy-server",
            ],
        )
        for name, width, dark in [("desktop", 1200, False), ("phone", 375, True)]:
            page = browser.new_page(
                viewport={"width": width, "height": 800},
                color_scheme="dark" if dark else "light",
            )
            page.set_default_timeout(60_000)
            page.on("console", lambda note: complaints.append(f"{note.type}: {note.text}"))
            page.on("dialog", lambda dialog: complaints.append(f"error: {dialog.message}"))
            tour(page, origin, token, Path(folder) / name)
    unexpected = [text for text in complaints if text.startswith("error") and "401" not in text]
    assert not unexpected, unexpected


if __name__ == "__main__":
    main(*sys.argv[1:])
