import os
import re
from pathlib import Path

import pytest
from hypothesis import settings

from osimrl.files import bundled

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
LONGEST_FILES = (
    "training",
    "real_models",
    "docs",
    "stops",
    "cluster",
    "more_studies",
    "shipped_walkers",
)


def pytest_collection_modifyitems(items):
    """Each worker takes whole files, so the long ones go first and both end together."""
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in LONGEST_FILES)


def thorough_unless(cases, *usual):
    """The other cases repeat a slow check, and run with `-m thorough`."""
    assert set(usual) < set(cases)
    return [x if x in usual else pytest.param(x, marks=pytest.mark.thorough) for x in cases]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests compile afresh, and leave the user's cache alone. Parallel workers share one."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    os.environ["OSIMRL_CACHE"] = str(shared / "kernels")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("other people's models and recordings are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def amputee():
    return bundled("models") / "gait1415+2.osim"


@pytest.fixture
def edited(tmp_path):
    """Copies a text file into a folder of its own, with some text replaced."""

    def edit(source, *replacements, name=None):
        text = source.read_text(encoding="utf-8")
        for old, new in replacements:
            assert old in text, old
            text = text.replace(old, new)
        copy = tmp_path / (name or source.name)
        copy.write_text(text, encoding="utf-8")
        return copy

    return edit


@pytest.fixture
def with_muscles(amputee, tmp_path):
    """The amputee with another class of muscle, each with some more properties."""

    def convert(kind, properties=""):
        text = re.sub(
            r"<(Fmax\w+|Kshape\w+|Af|Flen|default_fiber_length)>.*", "", amputee.read_text()
        )
        text = re.sub(r"<Thelen2003Muscle (.*?)>", rf"<{kind} \1>{properties}", text)
        (tmp_path / "muscles.osim").write_text(text.replace("Thelen2003Muscle", kind))
        return tmp_path / "muscles.osim"

    return convert
