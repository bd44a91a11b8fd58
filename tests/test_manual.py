"""The manual is true. A page's `sh` and `python` blocks run in order in an empty folder, as a reader runs them.

A block that begins with a comment such as `# plan.toml` is saved under that name. What cannot run here (hardware, sudo,
downloads, a server, minutes of work) is fenced as `text` or `console`, and its `turnrig` lines are only parsed.
"""

import os
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer
from markdown_it import MarkdownIt

import turnrig
from analysis import studies
from rig.config.plan import NAMED_PLANS, load_plan
from rig.scenes.scene_file import load_scene
from turnrig.api import populating
from turnrig.cli import app

ROOT = Path(__file__).parents[1]
PAGES = sorted(path.relative_to(ROOT).as_posix() for pattern in ("*.md", "docs/*/*.md") for path in ROOT.glob(pattern))
COMMAND_LINE = typer.main.get_command(app)
PROGRAMS = {"export", "turnrig"}  # an `sh` block must never start `make test`, pip or sudo
AT_FULL_SIZE = {"README.md", "docs/reference/commands.md"}  # on the others, ready-made plans are made smaller
FILE_NAME = re.compile(r"# ([\w/-]+\.\w+)\n")


@cache
def tokens(page):
    blocks = MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def fences(page, *languages):
    return [token for token in tokens(page) if token.type == "fence" and token.info in languages]


def lines(block):
    return [line for line in block.content.replace("\\\n", "").splitlines() if shlex.split(line, comments=True)]


def spans(page):
    return [token.content for token in tokens(page) if token.type == "code_inline"]


def commands(command=COMMAND_LINE):
    yield command
    for child in getattr(command, "commands", {}).values():
        yield from commands(child)


def parse(line, *, whole):
    """Unless `whole`, it may leave out what is required, as a command named in a sentence does."""
    line = re.sub(r"[\[\]]|\.\.\.", "", re.sub(r"(?<= )[A-Z]+(?= |$)", "1", line))  # placeholders
    command, words = COMMAND_LINE, shlex.split(line, comments=True)[1:]
    while words and words[0] in getattr(command, "commands", ()):
        command = command.commands[words.pop(0)]
    if hasattr(command, "commands"):
        assert words in (["--help"], ["--version"]) or not (words or whole), f"No such command: {line}"
        return
    try:
        command.make_context("turnrig", [word for word in words if word != "--help"])
    except typer.BadParameter as error:
        if whole or type(error).__name__ != "MissingParameter":
            pytest.fail(f"{line}\n{error.format_message()}")


@contextmanager
def pressing_enter():
    """A terminal whose user agrees with everything. A question that wants more ends as Ctrl-D would end it."""
    keys, ends = iter("\n" * 50), os.openpty()
    try:
        yield SimpleNamespace(isatty=lambda: True, fileno=lambda: ends[1], readline=lambda: next(keys, ""), close=int)
    finally:
        for end in ends:
            os.close(end)


@pytest.fixture
def folder(tmp_path, monkeypatch, mocker):
    """Empty, current, and cut off from the network."""
    monkeypatch.chdir(tmp_path)
    mocker.patch.dict(os.environ)
    for name in ("TURNRIG_RIG", "TURNRIG_STORE"):
        os.environ.pop(name, None)
    mocker.patch("socket.getaddrinfo", side_effect=AssertionError("An example must not need the network."))
    with pressing_enter() as terminal:
        monkeypatch.setattr(sys, "stdin", terminal)
        yield tmp_path
    for picture in tmp_path.rglob("*.png"):  # pytest would keep a gigabyte of them from each of three runs
        picture.unlink()


@contextmanager
def one_torch_thread():
    """More would spin while they wait for a core that another test has."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def run_line(line):
    assert line.split()[0] in PROGRAMS and not re.search(r"[|;&<>`]|\$\(", line), f"Fence this as `text`: {line}"
    expanded = subprocess.run(["bash", "-uc", f"printf '%s\\0' {line}"], capture_output=True, text=True, check=True)
    program, *words = expanded.stdout.split("\0")[:-1]
    if program == "export":
        os.environ.update(word.split("=", 1) for word in words)
    else:
        with one_torch_thread() if "--backbone" in words or words[0] == "predict" else nullcontext():
            assert not COMMAND_LINE.main(words, "turnrig", standalone_mode=False), line


def save(block):
    named = FILE_NAME.match(block.content)
    path = Path(named[1] if named else f"line_{block.map[0] + 1}.{'py' if block.info == 'python' else block.info}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(block.content, encoding="utf-8")
    return path


def follow(page):
    for block in fences(page, "sh", "python", "toml"):
        if block.info == "sh":
            for line in lines(block):
                run_line(line)
        elif (path := save(block)).name.startswith("test_"):
            command = [sys.executable, "-m", "pytest", "-q", "-W", "error", "--basetemp", "pytest", path]
            done = subprocess.run(command, capture_output=True, text=True, timeout=600)
            assert done.returncode == 0, done.stdout
        elif block.info == "python":
            runpy.run_path(str(path), run_name="__main__")


@pytest.mark.parametrize("page", [page for page in PAGES if fences(page, "sh", "python") and page != "CONTRIBUTING.md"])
def test_examples_run_in_an_empty_folder(page, folder, mocker):
    mocker.patch("rig.sessions.batch.cores", return_value=1)  # each worker process would import everything anew
    if page not in AT_FULL_SIZE:
        mocker.patch.dict(NAMED_PLANS["quick"], size=[320, 240])
        mocker.patch.object(
            populating, "STUDY_PLAN", populating.STUDY_PLAN.model_copy(update={"angles_deg": (0, 45, 90)})
        )
    follow(page)


def test_contributed_driver_and_study_work(folder, monkeypatch, mocker):
    follow("CONTRIBUTING.md")
    # What `pip install` would make of the driver's package.
    (group, points), *_ = tomllib.loads(Path("pyproject.toml").read_text())["project"]["entry-points"].items()
    Path("my_lamps-1.dist-info").mkdir()
    Path("my_lamps-1.dist-info/METADATA").write_text("Name: my-lamps\nVersion: 1\n")
    Path("my_lamps-1.dist-info/entry_points.txt").write_text(
        "\n".join([f"[{group}]", *(f"{name} = {target}" for name, target in points.items())])
    )
    monkeypatch.syspath_prepend(folder)
    Path("leds").mkdir()
    run_line("turnrig lamps --rig rig.toml 1 3")
    assert [Path(f"leds/lamp{relay}").read_text() for relay in (1, 2, 3, 4)] == ["1", "0", "1", "0"]

    monkeypatch.setattr(studies, "__path__", [*studies.__path__, str(folder / "analysis/studies")])
    mocker.patch.dict(studies.STUDIES, focus=("What a layer tells of focus", "Beyond the paper"))
    Path("plan.toml").write_text("angles_deg = [0]\ncameras = [5]\nsize = [320, 240]")
    run_line(
        "turnrig sim populate --store toys --category boat --instances 5 --backgrounds 0 --plan plan.toml --jobs 1"
    )
    (record,) = turnrig.study("focus", "toys", "report", backbone="timm/test_resnet", weights="random")
    assert (record.status, record.results[0]["target"], record.selection.images) == ("done", "focus", 75)
    assert "What a layer tells of focus" in Path("report/index.html").read_text(encoding="utf-8")


def test_every_command_line_on_a_page_is_understood(folder):
    for page in PAGES:
        unknown = {token.info for token in tokens(page) if token.type == "fence"} - {"sh", "python", "toml"}
        assert unknown <= {"text", "console", "csv", "json"}, f"{page}: say whether a block is `sh` or `text`."
        for block in fences(page, "text", "console"):
            exported = "export TURNRIG_" in block.content
            for line in re.findall(r"^(?:\$ )?(turnrig .*)", block.content.replace("\\\n", ""), re.MULTILINE):
                parse(line, whole=not exported)
        for span in spans(page):
            if span.startswith("turnrig "):
                parse(span, whole=False)


def test_example_in_every_help_is_understood(folder):
    for command in commands():
        for example in re.findall(r"Example: (.*)", command.help or ""):
            parse(example, whole=True)


@pytest.mark.parametrize("line", ["turnrig captur", "turnrig scene show", "turnrig move --rig sim --angle up"])
def test_wrong_command_line_would_be_noticed(line, folder):
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        parse(line, whole=False)


def test_settings_examples_are_accepted(folder):
    for page in set(PAGES) - {"CONTRIBUTING.md"}:
        for block in fences(page, "toml"):
            keys = tomllib.loads(block.content).keys()
            if "map" in keys:
                load_scene(save(block))
            elif keys & turnrig.Plan.model_fields.keys() - {"cameras"}:
                load_plan(save(block))
            else:
                turnrig.open_rig(save(block)).close()  # which opens no device yet


def test_options_files_and_benchmarks_that_are_named_exist():
    options = {name for command in commands() for parameter in command.params for name in parameter.opts}
    options |= {name for command in commands() for parameter in command.params for name in parameter.secondary_opts}
    stale = []
    for page in PAGES:
        for span in spans(page):
            if re.match(r"--\w", span) and "performance" not in page:  # there, they are the benchmarks' own
                stale += [(page, name) for name in re.findall(r"--[a-z-]+", span) if name not in {*options, "--help"}]
            paths = re.findall(r"^(?:turnrig|rig|ingest|analysis|hardware_sim|tests|benchmarks)/[a-z_0-9/.-]*$", span)
            for name in re.findall(r"-m benchmarks\.([a-z_]+)", span):
                paths.append(f"benchmarks/{name}{'/__main__' * (ROOT / 'benchmarks' / name).is_dir()}.py")
            stale += [(page, path) for path in paths if not (ROOT / path).exists()]
    assert stale == []


def anchors(page):
    found = tokens(page)
    titles = [found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_and_anchors_resolve_and_reach_every_page():
    broken, reached = [], {"README.md"}
    for page in PAGES:
        for link in (token.attrGet("href") or token.attrGet("src") for token in tokens(page)):
            if link and "://" not in link:
                name, _, anchor = link.partition("#")
                target = os.path.normpath(Path(page).parent / name) if name else page
                reached |= {target} - {page}
                if not (ROOT / target).exists() or (anchor and anchor not in anchors(target)):
                    broken.append((page, link))
    assert (broken, set(PAGES) - reached) == ([], set())
