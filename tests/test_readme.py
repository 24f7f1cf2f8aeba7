"""The manual's Python runs, its commands parse, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import hydra
import pytest
import typer
from PIL import Image

from facegan.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "checkpoints" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


COMMANDS = [
    words
    for page in PAGES
    if page.name != "extending.md"  # its commands need its additions
    for block in blocks(page, "sh")
    for line in block.replace("\\\n", " ").splitlines()
    if re.match(r"facegan |make |python -m facegan\.", line)
    and "=NAME" not in line
    and (words := shlex.split(line, comments=True))
]


@pytest.mark.parametrize("page", ["README.md", "docs/reconstructing.md"])
def test_the_python_runs(page, portrait):
    Image.fromarray(portrait).save("photo.jpg")
    exec("".join(blocks(ROOT / page, "python")), {})
    assert Path("face.glb").stat().st_size > 100_000


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_each_command_is_one_that_exists(words):
    if words[0] == "make":
        assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
    elif words[0] == "python":
        settings = [
            word.strip("[]") if word[0] == "[" else re.sub(r",[^]]*$", "", word)
            for word in words[3:]
            if not word.startswith("-")
        ]
        settings = [re.sub(r"^\+?(?=trainer\.)", "++", word) for word in settings]  # as the command does
        with hydra.initialize_config_module("facegan.configs"):
            assert hydra.compose(words[2].removeprefix("facegan."), [word for word in settings if "$" not in word]).data
    else:
        command, rest = typer.main.get_command(app), words[1:]
        while hasattr(command, "commands"):
            command = command.commands[rest.pop(0)]
        assert command.make_context("facegan", rest).params


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
