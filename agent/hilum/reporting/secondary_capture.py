"""The key image as a DICOM object."""

import highdicom as hd
import numpy as np
from PIL import Image
from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian

from hilum.reporting.edition import Edition


def build_secondary_capture(edition: Edition, picture: Image.Image) -> Dataset:
    source = edition.stand_in(*_first_source(edition), edition.source_series_uid)
    image = hd.sc.SCImage.from_ref_dataset(
        ref_dataset=source,
        pixel_array=np.asarray(picture),
        photometric_interpretation=hd.PhotometricInterpretationValues.RGB,
        bits_allocated=8,
        coordinate_system=hd.CoordinateSystemNames.PATIENT,
        patient_orientation=("L", "P"),
        transfer_syntax_uid=ExplicitVRLittleEndian,
        **edition.arguments("key"),
    )
    image.copy_patient_and_study_information(source)
    image.BodyPartExamined = "CHEST"
    image.BurnedInAnnotation = "NO"  # in DICOM, this asks whether the text identifies the patient
    image.ImageComments = edition.comments
    return image


def _first_source(edition: Edition) -> tuple[str, str]:
    first = edition.stack.slices[0]
    return first.instance.sop_class_uid, edition.source_uid(first)
