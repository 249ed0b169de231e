"""A feature whose optional library is missing gives the command that installs it."""

import configparser
import re
import runpy
import sys
from pathlib import Path

import pytest

import osimrl
from osimrl.studies import kink

ROOT = Path(__file__).parents[1]
FEATURES = {
    "onnx": ("onnxscript", lambda out: osimrl.export_onnx("fes-reach", out)),
    "ray": ("ray", lambda out: osimrl.train_all([osimrl.Run(out, "fes-reach")], ray="auto")),
    "studies": ("sklearn", kink.run_study),
}


@pytest.mark.parametrize("extra", FEATURES)
def test_the_command_installs_what_the_extra_holds(extra, tmp_path, monkeypatch):
    module, feature = FEATURES[extra]
    (setup := configparser.ConfigParser()).read(ROOT / "setup.cfg", encoding="utf-8")
    package = re.search(r"[\w-]+", setup["options.extras_require"][extra])[0]
    monkeypatch.setitem(sys.modules, module, None)

    with pytest.raises(osimrl.InputError, match=f"Run: pip install {package}$"):
        feature(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_rllib_example_asks_for_rllib(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ray.rllib", None)
    monkeypatch.setattr(sys, "argv", ["rllib_amputee.py"])

    with pytest.raises(SystemExit):
        runpy.run_path(str(ROOT / "examples" / "rllib_amputee.py"), run_name="__main__")

    assert 'pip install "ray[rllib]"' in capsys.readouterr().err
