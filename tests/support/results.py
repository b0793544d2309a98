"""Reading results back with code that is not Hilum's."""

import numpy as np
import SimpleITK
from pydicom import dcmread

from tests.support.programs import call


def itk_segments(seg, folder):
    """Each segment that is not empty, by its number, as dcmqi reads it."""
    folder.mkdir()
    call("segimage2itkimage", "--inputDICOM", seg, "--outputDirectory", folder, "--outputType", "mha")
    images = (SimpleITK.ReadImage(path) for path in folder.glob("*.mha"))
    return {int(SimpleITK.GetArrayViewFromImage(image).max()): image for image in images}


def centroid(image):
    """In LPS millimetres."""
    index = np.argwhere(SimpleITK.GetArrayViewFromImage(image)).mean(axis=0)
    return image.TransformContinuousIndexToPhysicalPoint(index[::-1].tolist())


def report_groups(sr):
    """For each measurement group of an SR, its values by the meaning of their concept names."""
    groups = {}
    for group in dcmread(sr).ContentSequence[-1].ContentSequence:
        values = {}
        for item in group.ContentSequence:
            name = item.ConceptNameCodeSequence[0].CodeMeaning
            if item.ValueType == "NUM":
                values[name] = float(item.MeasuredValueSequence[0].NumericValue)
            elif item.ValueType == "TEXT":
                values[name] = f"{values.get(name, '')} {item.TextValue}".strip()
            elif item.ValueType == "CODE":
                values[name] = item.ConceptCodeSequence[0].CodeMeaning
        groups[values["Tracking Identifier"]] = values
    return groups
