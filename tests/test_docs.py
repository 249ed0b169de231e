"""The manual's commands and programs run, in a quick form, and its pages are current."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from conftest import SHARED_DATA
from test_cable_robot import line_rows
from test_datasets import HEADER, log_rows
from typer.testing import CliRunner

from osimrl.cli import app
from osimrl.tasks.config import environment_names

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("*/README.md"))]
BLOCKS = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)

_SHORT = "--set episode.duration=0.3"
_LITTLE = f"--samples 1 {_SHORT} --set ippo.environments=16 --set ippo.evaluation_episodes=2"
QUICK = {
    "train": _LITTLE,
    "transfer": _LITTLE,
    "evaluate": f"{_SHORT} --episodes 1",
    "report": f"{_SHORT} --episodes 1",
    "export": _SHORT,
    "check": "--trials 1",
}


def users_files(folder):
    """Those that the manual supposes a reader to have."""
    shutil.copytree(ROOT / "models", folder / "models")
    shutil.copy(ROOT / "models" / "gait1415+2.osim", folder / "my.osim")
    shutil.copy(ROOT / "examples" / "healthy-walker.toml", folder / "my-task.toml")
    (folder / "my-path.csv").write_text("\n".join(["time,x,y", *line_rows()[1]]))
    for name in ("p1.csv", "p2.csv"):
        (folder / name).write_text("\n".join([HEADER, *log_rows()]))
    for recording in SHARED_DATA.glob("motions/*/83_35.c3d"):
        shutil.copy(recording, folder)


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if BLOCKS.search(p.read_text("utf-8"))],
    ids=lambda p: f"{p.parent.name}-{p.stem}",
)
def test_a_pages_commands_run_in_order(page, tmp_path, monkeypatch, request):
    text, names = page.read_text("utf-8"), {}
    if "83_35.c3d --env" in text:
        request.getfixturevalue("shared_data")
    users_files(tmp_path)
    monkeypatch.chdir(tmp_path)

    for language, code in BLOCKS.findall(text):
        if language == "python":
            exec(code, names)
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else []:
            program, *words = shlex.split(line, comments=True)
            if program == "osimrl":  # the examples and run.py have tests of their own
                result = CliRunner().invoke(
                    app, words + QUICK.get(words[0], "").split(), catch_exceptions=False
                )
                assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.parametrize("example", ["fes_online.py", "fes_offline.py"])
def test_the_arms_examples_run(example, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [example, "--episodes", "1", "--out", str(tmp_path / "out")])

    runpy.run_path(str(ROOT / "examples" / example), run_name="__main__")

    assert "Reaching error" in capsys.readouterr().out


def test_the_reference_pages_are_current():
    page = runpy.run_path(str(ROOT / "tools" / "make_reference_pages.py"))["page"]

    stored = {file.stem: file.read_text("utf-8") for file in ROOT.glob("docs/reference/*.md")}

    assert stored == {name: page(name) for name in environment_names()}


@pytest.mark.parametrize("page", PAGES, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / (target or page.name)
        assert file.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
