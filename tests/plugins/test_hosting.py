"""Strangers' plugins, each in its own process."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import psutil
import pytest
import SimpleITK
from typer.testing import CliRunner

from hilum.analysis import installed
from hilum.analysis.hosting import host
from hilum.analysis.setup import Setup
from hilum.bundles.roster import roster
from hilum.cli import app
from hilum.phantom.series import save_series
from hilum.testing import phantom_study
from tests.support.programs import dicom_errors, install_plugins, until
from tests.support.results import itk_segments, report_groups
from tests.support.scans import chest_images

EXAMPLES = Path(__file__).parents[2] / "plugins/examples"
UNRULY = """
import ctypes, dataclasses, enum, os, time
from hilum import Code, Finding, plugin

@dataclasses.dataclass
class Settings:
    act: str = "answer"

class Kind(enum.StrEnum):
    DENSE = "Consolidation"

class Own(Finding):
    pass

@plugin(name="unruly", version="2", settings=Settings, load=lambda device: [device], seconds=1.5)
def unruly(study, settings, model):
    model.append(os.getpid())
    match settings.act:
        case "raise": raise KeyError("patient 4711")
        case "hang": ctypes.PyDLL(None).sleep(600)  # with the interpreter's lock held
        case "exit": os._exit(0)
        case "crash": os.fork() and ctypes.string_at(0), time.sleep(600)
        case "write": study.hu.flags.writeable = True
    own = study.region(study.lungs.mask & (study.hu > -600))
    means = [each.radiomics(SETTINGS)["original_firstorder_Mean"] for each in (own, study.lungs)]
    return Own("Kind", Kind.DENSE, code=Code("RID43255", "RADLEX"), reasons=[repr(model), repr(means)])

from hilum.radiomics import Settings as Radiomics
SETTINGS = Radiomics(None, features={"firstorder": ["Mean"]})
"""


@pytest.fixture(autouse=True)
def no_process_stays():
    yield
    roster(Setup())


def test_a_plugin_may_raise_hang_or_die_and_answers_the_next_study(tmp_path, caplog):
    def answer(**settings):
        plugins = roster(Setup(files=(tmp_path / "unruly.py",), plugins={"unruly": settings}))
        return plugins[-1].answer(study)

    (tmp_path / "unruly.py").write_text(UNRULY)
    study = phantom_study()
    answer()
    finding = answer().finding
    (device, first, second), means = (json.loads(each.replace("'", '"')) for each in finding.reasons)
    assert (device, first, finding.value, finding.code.scheme) == ("cpu", second, "Consolidation", "RADLEX")
    lung = study.hu[study.lungs.mask]
    assert means == pytest.approx([lung[lung > -600].mean(), lung.mean()])

    causes = {
        "raise": "KeyError: 'patient 4711'",
        "write": "WRITEABLE",
        "hang": "no answer in 1.5 s",
        "exit": "ended with status 0",
        "crash": "ended with Segmentation fault",
    }
    for act, cause in causes.items():
        assert cause in answer(act=act).error
    assert "its setting act: Input should be a valid string" in answer(act=1).error
    assert "no setting 'akt'. Its settings are: act" in answer(akt="x").error
    assert answer().finding.value == "Consolidation"
    assert "in unruly" in caplog.text
    assert "patient 4711" not in caplog.text.replace('KeyError("patient 4711")', "")
    roster(Setup())
    until(
        lambda: (
            not [each for each in psutil.Process().children(True) if "hosting" in " ".join(each.cmdline())]
        )
    )


def test_one_that_does_not_load_stays_in_sight_until_it_is_mended(tmp_path, monkeypatch):
    install_plugins(tmp_path, "import os; os._exit(3)", "dies = strangers:dies", "lost = not_yet:unruly")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(installed, "_installed", cache(installed._installed.__wrapped__))
    errors = {each.name: each.error for each in installed.installed_plugins()}
    assert "status 3" in errors.pop("dies")
    assert "not_yet" in errors.pop("lost")
    assert errors == dict.fromkeys(("corads", "diagnosis", "severity"))

    (tmp_path / "not_yet.py").write_text(UNRULY)
    lost = installed._installed()[1][1]
    lost._try_at = 0
    assert [each.name for each in lost.plugins] == ["unruly"]
    lost.close()


def test_names_in_the_settings_never_send_a_shadow_or_cost_a_live_finding(tmp_path, monkeypatch):
    def states(*shadow):
        plugins = roster(Setup(files=tuple(tmp_path.glob("*.py")), shadow=shadow))
        return {each.name: (each.shadow, each.error and each.error[:34]) for each in plugins if each.source}

    (tmp_path / "unruly.py").write_text(UNRULY)
    absent = "the settings name it, but there is"
    assert states("unruli", "gone") == {
        "unruly": (True, None),
        "unruli": (False, absent),
        "gone": (True, absent),
    }
    (tmp_path / "unruly.py").write_text(UNRULY.replace('name="unruly"', 'name="severity"'))
    assert states() == {"unruly": (False, "another plugin has the name severi")}

    monkeypatch.setattr(host, "LOAD_SECONDS", 0.2)
    (tmp_path / "unruly.py").rename(tmp_path / "Unruly 2.py").write_text("import time; time.sleep(600)")
    assert states("unruly") == {
        "unruly_2": (True, "it did not load: it gave no answer"),
        "unruly": (True, absent),
    }


def test_a_plugin_that_is_stuck_in_native_code_ends_with_its_worker(tmp_path):
    (tmp_path / "stuck.py").write_text(
        "import ctypes, os; print(os.getpid(), flush=True); ctypes.PyDLL(None).sleep(600)"
    )
    code = f"from hilum.analysis.hosting.host import Host; Host('stuck', '{tmp_path}/stuck.py').plugins"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as worker:
        guest = psutil.Process(int(worker.stderr.readline()))
        worker.kill()
    until(lambda: not guest.is_running() or guest.status() == psutil.STATUS_ZOMBIE, 20)


@pytest.mark.usefixtures("by_rule")
def test_the_examples_reach_the_seg_and_the_sr_unless_in_shadow(tmp_path):
    settings = 'segmenter = "rule"\ndevice = "cpu"\nshadow = ["dense_lung"]\n'
    settings += "[plugins.emphysema]\nthreshold_hu = -860"
    (tmp_path / "hilum.toml").write_text(settings)
    options = ["--plugins", EXAMPLES, "--config", tmp_path / "hilum.toml", "--out", tmp_path / "out"]
    done = CliRunner().invoke(
        app, list(map(str, ["run", save_series(chest_images(), tmp_path / "ct"), *options]))
    )
    assert done.exit_code == 0, done.output
    (folder,) = (tmp_path / "out").iterdir()
    result, groups = json.loads((folder / "result.json").read_text()), report_groups(folder / "sr.dcm")
    ml = result["findings"]["emphysema"]["masks"]["Low attenuation"]["ml"]
    assert ml == pytest.approx(result["lung_ml"] * result["findings"]["emphysema"]["value"] / 100, rel=1e-4)
    assert groups["Low attenuation"]["Volume"] == pytest.approx(ml)
    segments = itk_segments(folder / "seg.dcm", tmp_path / "itk")
    assert (max(segments), (SimpleITK.GetArrayViewFromImage(segments[10]) > 0).sum() * 0.02) == (
        10,
        pytest.approx(ml),
    )
    assert dicom_errors(folder / "seg.dcm") == dicom_errors(folder / "sr.dcm") == []
    assert (folder / "emphysema.mask1.nii.gz").exists()

    assert result["shadow"]["dense_lung"]["value"] > 100
    assert "dense_lung" not in {**result["findings"], **groups}
    assert all(len(path.read_text().splitlines()) < 40 for path in EXAMPLES.glob("*.py"))
