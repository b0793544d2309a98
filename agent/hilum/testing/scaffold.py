"""A new plugin's package."""

import keyword
import sys
from importlib.util import find_spec
from pathlib import Path
from string import Template

from hilum.analysis.findings import KEY

_FILES = {
    "pyproject.toml": """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "$name"
version = "0.1"

[project.entry-points."hilum.plugins"]
$name = "$name:$name"

[tool.hatch.build.targets.wheel]
packages = ["src/$name"]

[tool.pytest.ini_options]
pythonpath = ["src"]
""",
    "src/$name/__init__.py": '''\
from dataclasses import dataclass

from hilum import Finding, Study, plugin


@dataclass
class Settings:
    """A site sets these under [plugins.$name] in hilum.toml."""

    flag_above_hu: float = -700


@plugin(name="$name", version="0.1", settings=Settings)
def $name(study: Study, settings: Settings) -> Finding:
    mean = study.hu[study.lungs.mask].mean()
    return Finding(
        label="Mean lung density",
        value=mean,
        unit="HU",
        flag=mean > settings.flag_above_hu,
        basis="Measurement",
        reasons=(f"The lungs hold {study.lungs.ml:.0f} ml.",),
    )
''',
    "tests/test_$name.py": """\
from hilum.testing import check_plugin, phantom_study

from $name import $name


def test_it_keeps_the_contract():
    check_plugin($name)


def test_lesions_make_the_lungs_denser():
    assert $name(phantom_study()).value > $name(phantom_study(lesions=())).value
""",
}
_TAKEN = {"plugin", "dataclass", "check_plugin", "phantom_study", "diagnosis", "corads", "severity"}


def write_package(given: str, parent: Path) -> Path:
    """The folder has the name as given, and the plugin has it in lower case with underscores."""
    name, folder = given.lower().replace("-", "_"), parent / given
    if not KEY.fullmatch(name) or name.endswith("_") or keyword.iskeyword(name):
        raise ValueError(f"A plugin's name has up to 31 letters, digits and underscores, unlike {given!r}.")
    if folder.exists():
        raise ValueError(f"{folder} exists already.")
    if name in _TAKEN or name in sys.stdlib_module_names or find_spec(name):
        raise ValueError(f"The name {name} is taken by a module or a plugin. Choose another.")
    for place, text in _FILES.items():
        path = folder / Template(place).substitute(name=name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Template(text).substitute(name=name), "utf-8")
    return folder
