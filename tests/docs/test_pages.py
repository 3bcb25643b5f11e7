"""What the manual names exists."""

import re
import runpy
from pathlib import Path
from pkgutil import resolve_name

import typer

from bandcast import registry
from bandcast.cli import app

ROOT = Path(__file__).parents[2]
PAGES = {page: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", PAGES[page], re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\((?!http)([^)\s]+)\)", re.sub(r"`+[^`]*`+", "code", PAGES[page])):
        file, _, anchor = link.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def options(command):
    found = {name for parameter in command.params for name in [*parameter.opts, *parameter.secondary_opts]}
    return found.union(*map(options, getattr(command, "commands", {}).values()))


def test_links_lead_somewhere():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert set(PAGES) - {target for target, _ in links(ROOT / "README.md")} == {ROOT / "README.md"}


def test_dotted_names_exist():
    names = {name for text in PAGES.values() for name in re.findall(r"\bbandcast(?:\.[A-Za-z_]\w*)+", text)}
    assert len(names) > 40
    for name in names - {f"bandcast.{kind}" for kind in registry.kinds()}:
        resolve_name(name)


def test_options_exist():
    texts = [text for page, text in PAGES.items() if page.stem not in ("benchmarks", "speed")]
    named = {name for text in texts for name in re.findall(r"`(--[a-z][\w-]*)", text)}
    assert len(named) > 40
    assert named - {"--help"} <= options(typer.main.get_command(app))


def test_the_api_page_is_current():
    page = runpy.run_path(str(ROOT / "docs/write_api.py"))["page"]()
    assert page == PAGES[ROOT / "docs/api.md"], "run python docs/write_api.py"
