"""Codes and units for radiomics features in the SR."""

import highdicom as hd
from pydicom.sr.codedict import codes

from hilum.reporting.concepts import private

# Only features whose definition is IBSI's whatever the settings. Texture also needs its aggregation named.
IBSI = {
    "shape_Elongation": "Elongation",
    "shape_Flatness": "Flatness",
    "shape_LeastAxisLength": "LeastAxisIn3DLength",
    "shape_MajorAxisLength": "MajorAxisIn3DLength",
    "shape_Maximum3DDiameter": "Maximum3DDiameterOfAMesh",
    "shape_MeshVolume": "VolumeOfMesh",
    "shape_MinorAxisLength": "MinorAxisIn3DLength",
    "shape_Sphericity": "Sphericity",
    "shape_SurfaceArea": "SurfaceAreaOfMesh",
    "shape_SurfaceVolumeRatio": "SurfaceToVolumeRatio",
    "shape_VoxelVolume": "VolumeFromVoxelSummation",
    "firstorder_Entropy": "IntensityHistogramEntropy",
    "firstorder_Uniformity": "IntensityHistogramUniformity",
}
SHAPE_UNITS = {"Ratio": "/mm", "Volume": "mm3", "Area": "mm2", "Length": "mm", "Diameter": "mm"}
FIRST_ORDER_UNITS = {
    "Energy": "[hnsf'U]2",
    "TotalEnergy": "[hnsf'U]2.mm3",
    "Variance": "[hnsf'U]2",
    **dict.fromkeys(("Entropy", "Kurtosis", "Skewness", "Uniformity"), ""),
}


def feature_concept(name: str) -> hd.sr.CodedConcept:
    """pyradiomics' name as a private code, with IBSI's code as its equivalent."""
    concept = hd.sr.CodedConcept.from_code(private(name, name))
    if keyword := IBSI.get(name.removeprefix("original_")):
        concept.EquivalentCodeSequence = [hd.sr.CodedConcept.from_code(getattr(codes.IBSI, keyword))]
    return concept


def feature_unit(name: str) -> str:
    _, family, feature = name.split("_")
    if family == "shape":
        return next((unit for word, unit in SHAPE_UNITS.items() if word in feature), "")
    return FIRST_ORDER_UNITS.get(feature, "HU") if family == "firstorder" else ""
