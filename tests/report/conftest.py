from types import SimpleNamespace

import pytest


@pytest.fixture
def visit(browser):
    """Open a report and wait until it is drawn. The test fails on any console error or request."""
    opened = []

    def open_report(path, width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 1100}, offline=True, **options)
        seen = SimpleNamespace(page=page, trouble=[])
        opened.append(seen)
        page.on("console", lambda note: note.type == "error" and seen.trouble.append(note.text))
        page.on("pageerror", lambda error: seen.trouble.append(str(error)))
        page.on("request", lambda asked: asked.url == path.as_uri() or seen.trouble.append(asked.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        return page

    yield open_report
    for seen in opened:
        seen.page.close()
    assert [text for seen in opened for text in seen.trouble] == []
