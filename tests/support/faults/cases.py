"""Studies as small as the node will analyse, each with the end that it must come to."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from pydicom.uid import generate_uid

from hilum.imaging.volume import Volume
from hilum.phantom import LESIONS, chest
from hilum.phantom.series import ct_series, save_series
from tests.support.scans import to_jpeg_2000
from tests.support.site.by_rule import POISON_HU, ByRule

KINDS = ("plain", "superseded", "passed over", "localizer", "no lungs", "corrupt")


@dataclass
class Series:
    uid: str
    end: str
    files: list[Path]
    images: set[str]
    lung_hu: float  # the mean, which differs from series to series, and so tells whose pixels were analysed


@dataclass
class Case:
    """The series are in the order of sending. One that will be superseded has its result before the next."""

    patient_id: str
    uid: str
    series: list[Series]


@cache
def doll(ill):
    """Twelve slices of 64 × 64. Radiomics resamples to 1 mm, so its cost goes by size and not by pixels."""
    whole = chest(LESIONS if ill else (), pixel_mm=6, step_mm=25, span_mm=(-5, 271))
    affine = np.diag([0.4, 0.4, 0.4, 1]) @ whole.affine
    affine[2, 3] += 78  # where the rule expects the fissures
    return Volume(whole.hu, affine)


def make_case(number, kind, folder):
    """`kind` is one of `KINDS`, or "poison", which kills any worker that segments it by rule."""
    random = np.random.default_rng(number)
    case, base = Case(f"PATIENT-{number:04}", generate_uid(None), []), doll(ill=bool(number % 2))

    def add(end, **attributes):
        hu = (base.hu + random.uniform(0, 40) + random.uniform(0, 4, base.hu.shape)).astype(np.int16)
        lung_hu = float(hu[ByRule("cpu").segment(Volume(hu, base.affine)).lungs > 0].mean())
        if kind == "no lungs":
            hu[:, 8:-8, 4:-4] = hu[:, 8:-8, 4:-4].clip(0)
        if kind == "poison":
            hu[:, 0, 0] = POISON_HU
        place = len(case.series) + 1
        names = {"PatientID": case.patient_id, "PatientName": f"Case^N{number}", "StudyInstanceUID": case.uid}
        images = ct_series(hu, base.affine, SeriesNumber=place, **names, **attributes)
        if kind == "corrupt":  # the first, so that no part of the series can be analysed without it
            whole = to_jpeg_2000(images[0]).PixelData
            images[0].PixelData = whole[:20] + bytes(len(whole) - 20)
        files = sorted(save_series(images, folder / f"{number}-{place}").iterdir())
        uids = {image.SOPInstanceUID for image in images}
        case.series.append(Series(images[0].SeriesInstanceUID, end, files, uids, lung_hu))

    match kind:
        case "superseded":
            add("superseded", ConvolutionKernel="LUNG")
            add("delivered")
        case "passed over":  # the better one first, or a pause would rightly give the other a result
            add("delivered")
            add("passed over", ConvolutionKernel="LUNG")
        case "localizer":
            add("declined", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
        case _:
            add({"plain": "delivered", "no lungs": "declined", "corrupt": "failed", "poison": "failed"}[kind])
    return case


def kinds_for(count, *, poison=0):
    """Half are plain, and each other kind comes up within the first ten."""
    kinds = [KINDS[1 + number // 2 % 5] if number % 2 == 0 else "plain" for number in range(count)]
    for each in range(poison):
        kinds[count * (each + 1) // (poison + 1) | 1] = "poison"
    return kinds
