"""The report: its numbers, and the page itself in headless Chromium."""

import base64
import json
import os
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from test_off_policy import SMALL

import osimrl
from osimrl import InputError
from osimrl.files import bundled
from osimrl.model.loader import LoadedModel
from osimrl.reporting.gait_plots import gait_figures
from osimrl.reporting.recording import record
from osimrl.viewing.figure import segments
from osimrl.viewing.scene import Scene
from osimrl.viewing.shapes import capsule, cut_out

HOSTILE = "$x^$<b>bold</b><script>window.ran=1</script>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
QUIET += ["--disable-quic", "--enable-unsafe-swiftshader"]  # the last draws WebGL without a GPU


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        yield playwright.chromium.launch(
            executable_path=program, args=QUIET, chromium_sandbox=not as_root
        )


@pytest.fixture
def opened(browser):
    """Opens a page. The test fails if it logs an error or asks for anything but itself."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on(
        "request",
        lambda asked: asked.url.startswith(("data:", "blob:")) or faults.append(asked.url),
    )

    def open_page(path):
        page.goto(path.as_uri())
        faults.remove(path.as_uri())
        page.wait_for_function("document.getElementById('clock').value")
        return page

    yield open_page
    page.close()
    assert faults == []


def pictures(path):
    found = re.findall(
        r'alt="(.*?)" src="data:image/svg\+xml;base64,(.*?)"', path.read_text("utf-8")
    )
    return {title: base64.b64decode(text).decode() for title, text in found}


def test_the_replay_plays_pauses_scrubs_and_orbits(opened, tmp_path):
    path = osimrl.report(
        "amputee-stairs", tmp_path / "r.html", episodes=2, changes={"episode.duration": 5}
    )
    page = opened(path)
    clock = "parseFloat(document.getElementById('clock').value)"

    page.wait_for_function(f"{clock} != {page.evaluate(clock)}")
    page.click("#play")

    def looks(frame):
        page.fill("#scrub", str(frame))
        page.wait_for_function(f"Math.abs({clock} - {0.02 * (frame + 1)}) < 0.001")
        return page.locator("#view").screenshot()

    first = looks(10)
    assert looks(40) != first == looks(10)
    page.mouse.move(400, 300)
    page.mouse.down()
    for x in (410, 480, 550):
        page.mouse.move(x, 300)
        page.wait_for_timeout(100)  # as a hand would
    page.mouse.up()
    looks(11)
    assert looks(10) != first  # the camera stays where it was turned to
    assert path.stat().st_size < 10e6
    assert {"Muscle activations", "Prosthesis", "Learning"} < pictures(path).keys()
    assert "Schwartz" not in pictures(path)["Angles, moments and ground forces"]  # not on stairs


def test_names_from_the_users_files_stay_text(opened, edited, tmp_path):
    env = edited(
        bundled("envs") / "fes-reach.toml",
        ("deltoid = ", f"{json.dumps(HOSTILE)} = "),
        ("typical = ", f"{json.dumps('t' + HOSTILE)} = "),
        ('subject = "typical"', 'subject = "[st]*"'),
    )
    run = osimrl.train(env, tmp_path / "<img src=x>", samples=30, changes=SMALL)

    page = opened(osimrl.report(run, tmp_path / "r.html", episodes=2))

    assert page.inner_text("h1") == "<img src=x>" and HOSTILE in page.inner_text("dl")
    assert page.evaluate("window.ran") is None and page.locator("b").count() == 0
    assert page.evaluate("[...document.images].every((each) => each.naturalWidth > 0)")


def test_the_robot_has_its_own_plots_and_no_page_is_overwritten(opened, tmp_path):
    path = osimrl.report(
        "cable-robot",
        tmp_path / "r.html",
        episodes=1,
        changes={"drive": "cables", "episode.duration": 2},
    )

    assert "Infeasible torque" in opened(path).inner_text("dl")
    assert "Tension (N)" in pictures(path)["Torques and tensions"]
    with pytest.raises(InputError, match="exists"):
        osimrl.report("cable-robot", path)


def test_seeds_give_a_spread_and_a_transfer_folder_its_ratio(tmp_path):
    folder = tmp_path / "both"
    for seed, name in enumerate(("transfer", "scratch")):
        osimrl.train("fes-reach", folder / name, samples=60, seed=seed, changes=SMALL)
    curves = [
        np.loadtxt(folder / name / "curve.csv", delimiter=",", skiprows=1)[:, :2].T
        for name in ("transfer", "scratch")
    ]

    transfer = osimrl.report(folder, tmp_path / "transfer.html", episodes=1)
    (folder / "transfer").rename(folder / "other")
    seeds = osimrl.report(folder, tmp_path / "seeds.html", episodes=1)

    assert (
        f"Area ratio {osimrl.area_ratio(*curves):.2f}"
        in pictures(transfer)["Transfer beside scratch"]
    )
    assert "The mean and range of 2 runs" in pictures(seeds)["Learning"]
    assert "Fatigue" in pictures(seeds)


@pytest.fixture(scope="module")
def level():
    return record("amputee-level", changes={"episode.duration": 5})


def test_the_level_gait_has_a_laboratorys_signs_and_sizes(level):
    figures, scores = gait_figures(level, Scene(level.task).loading)

    panels = figures["Angles, moments and ground forces"].axes
    right = [axes.lines[0].get_ydata() for axes in panels]
    hip, knee, _, _, _, ankle_moment, forward, upward, _ = right
    assert hip[0] > 15 > -10 > hip[50] and 50 < knee[73] < 70 and 0.8 < ankle_moment[45] < 2
    assert forward[10] < 0 < forward[50] and upward.mean() == pytest.approx(0.5, abs=0.04)
    assert scores["cadence"] == pytest.approx(120 / 1.07, rel=0.02)
    assert "normal at 1.27 m/s" in panels[0].get_legend_handles_labels()[1][-1]


def test_a_walker_that_falls_at_once_is_plotted_over_time(tmp_path):
    changes = {"variation": {"active_force.*": 0.0}}

    path = osimrl.report("amputee-level", tmp_path / "r.html", episodes=1, changes=changes)

    assert "Time (s)" in pictures(path)["Angles, moments and ground forces"]


def test_arrows_start_under_the_loaded_foot(level):
    loads = Scene(level.task).loading(level.after)

    loaded = loads.forces[..., 1] > 200
    assert loaded.sum() > 200 and abs(loads.points[loaded][:, 1]).max() < 0.04
    assert np.median(np.linalg.norm(loads.torques[loaded], axis=1)) < 10  # N m


def test_bones_are_drawn_when_their_files_are_there_and_go_into_an_export(edited, tmp_path):
    shape = '<Mesh name="b"><socket_frame>..</socket_frame>'
    shape += "<scale_factors>2 1 1</scale_factors><mesh_file>ulna.obj</mesh_file></Mesh>"
    old = '<Body name="forearm">'
    model = edited(
        bundled("models") / "planar-arm.osim",
        (old, f"{old}<attached_geometry>{shape}</attached_geometry>"),
    )
    assert len(segments(LoadedModel(model))) == 2  # rods
    (tmp_path / "Geometry").mkdir()
    capsule([0, 0, 0], [0.1, 0, 0], 0.01).save(tmp_path / "Geometry" / "ulna.obj")

    bone, _ = segments(LoadedModel(osimrl.export("fes-reach", tmp_path / "a" / "out", model)))

    assert bone.body == 2 and bone.mesh.vertices[:, 0].max() == pytest.approx(0.22)


def test_a_cut_out_keeps_the_area_inside_its_box():
    square = np.array([[[0, 0, 0], [0, 0, 4], [4, 0, 4]], [[0, 0, 0], [4, 0, 4], [4, 0, 0]]], float)

    pieces = cut_out(square, np.array([1, -np.inf, 0.5]), np.array([3, np.inf, 2]))

    areas = np.cross(pieces[:, 1] - pieces[:, 0], pieces[:, 2] - pieces[:, 0])[:, 1] / 2
    assert areas.sum() == pytest.approx(3) and areas.min() >= 0
