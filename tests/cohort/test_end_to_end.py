"""Real CT through extract and train, to a finding in an SR from a running node."""

import shutil

import numpy as np
import pytest

from hilum import find_series
from hilum.modelling import train
from hilum.phantom.series import ct_series
from hilum.sheets.table import read_table
from tests.support.programs import call, dicom_errors
from tests.support.results import report_groups
from tests.support.scans import decode
from tests.support.servers import Node, Pacs, Redis, one_whole_result

SICK = ["coronacases_001", "coronacases_010", "medseg_1", "medseg_2", "medseg_6", "medseg_9"]
WELL = ["lidc-0005", "lidc-0023", "nlst-101287", "cmb-crc-01068", "acrin-flt-breast-001", "interobs-05"]
RECIPE = """
[extract]
radiomics = { setting = { resampledPixelSpacing = [3, 3, 3] }, featureClass = { firstorder = [], glcm = [] } }
measurements = true
[search]
selectors = ["anova"]
counts = [12]
classifiers = ["logistic"]
"""


def test_a_model_from_a_cohort_goes_live_and_gives_the_probability_of_its_test(shared, tmp_path):
    sheet, recipe, table = (tmp_path / name for name in ("labels.csv", "mine.toml", "table.csv"))
    sheet.write_text(
        "Case;COVID\n" + "".join(f"{case};{'yes' if case in SICK else 'no'}\n" for case in SICK + WELL)
    )
    recipe.write_text(RECIPE)
    with (
        Pacs() as pacs,
        Redis(tmp_path / "redis") as redis,
        Node(tmp_path / "node", broker=redis.url, send_to=[pacs.address], quiet_seconds=0.2) as node,
    ):
        options = ["--labels", sheet, "--recipe", recipe, "--broker", redis.url, "--data", node.data]
        done = call("hilum", "extract", shared / "masks", "--automatic", "--out", table, *options)
        assert "12 of 12 cases" in done.stdout
        metrics = train(table, label="covid", recipe=recipe, out=tmp_path / "model", jobs=1)
        assert metrics["servable"]
        assert any(name.startswith("lungs_original") for name in metrics["features"])
        (worker,) = node.workers
        shutil.copy(tmp_path / "model/model.hilum", node.data / "models/covid.hilum")
        (node.data / "models/half.hilum").write_bytes((tmp_path / "model/model.hilum").read_bytes()[:500])

        tested = read_table(tmp_path / "model/predictions.csv")
        row = int(np.abs(tested["probability yes"].numbers - 0.5).argmin())
        volume = decode(*find_series(*shared.glob(f"masks/*/{tested['id'].texts[row]}/ct.nii.gz"))).volume
        images = ct_series(volume.hu, volume.affine)
        node.send(images)
        one_whole_result(node, pacs, images)
        assert node.workers == [worker]

    pacs.results(images, "SR")[0].save_as(tmp_path / "sr.dcm")
    groups = report_groups(tmp_path / "sr.dcm")
    found = groups["covid"]["Probability of COVID = yes"]
    assert found == pytest.approx(tested["probability yes"].numbers[row], abs=1e-3)
    assert "the probability of COVID = yes by about" in groups["covid"]["Reason"]
    assert "half.hilum is not a whole model bundle" in groups["Summary"]["Warning"]
    assert dicom_errors(tmp_path / "sr.dcm") == []
