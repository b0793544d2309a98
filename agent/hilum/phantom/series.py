"""A volume as a DICOM series, as a scanner would send it."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import format_number_as_ds

INTERCEPT = -1024


def ct_series(hu: NDArray[np.int16], affine: NDArray[np.float64], **attributes: object) -> list[Dataset]:
    """`affine` maps a (column, row, slice) index to LPS. `attributes` override the defaults, by keyword."""
    lengths = np.linalg.norm(affine[:3, :3], axis=0)
    common: dict[str, object] = {
        "SOPClassUID": CTImageStorage,
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "Modality": "CT",
        "Manufacturer": "Synthetic",
        "PatientName": "Synthetic^Chest",
        "PatientID": "SYNTHETIC",
        "PatientBirthDate": "",
        "PatientSex": "O",
        "AccessionNumber": "",
        "StudyID": "1",
        "StudyDate": "20240101",
        "StudyTime": "120000",
        "StudyInstanceUID": generate_uid(None),
        "SeriesInstanceUID": generate_uid(None),
        "FrameOfReferenceUID": generate_uid(None),
        "SeriesNumber": 1,
        "SeriesDescription": "Synthetic chest",
        "ConvolutionKernel": "STANDARD",
        "SliceThickness": _decimals([lengths[2]])[0],
        "PixelSpacing": _decimals(lengths[1::-1]),
        "ImageOrientationPatient": _decimals((affine[:3, :2] / lengths[:2]).T.ravel()),
        "RescaleIntercept": INTERCEPT,
        "RescaleSlope": 1,
    }
    images = []
    for index, plane in enumerate(hu):
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        image.set_pixel_data(plane - np.int16(INTERCEPT), "MONOCHROME2", 16)  # also gives it a UID
        image.InstanceNumber = index + 1
        image.ImagePositionPatient = _decimals(affine[:3] @ (0, 0, index, 1))
        for keyword, value in (common | attributes).items():
            setattr(image, keyword, value)
        images.append(image)
    return images


def save_series(images: Iterable[Dataset], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(images, 1):
        image.save_as(folder / f"{index:04}.dcm", enforce_file_format=True)
    return folder


def _decimals(values: Iterable[float]) -> list[str]:
    return [format_number_as_ds(round(float(value), 6)) for value in values]
