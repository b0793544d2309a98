"""One run of the extractor: from an image, a mask and parameters to diagnostics and features."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hilum.radiomics import original_engine
from hilum.radiomics.diagnostics import Provenance
from hilum.radiomics.extraction import prepared
from hilum.radiomics.measurement import measure
from hilum.radiomics.parameters import Parameters
from hilum.radiomics.reading import aligned, label_image, read_image, select

Result = OrderedDict[str, Any]


def execute(
    image: object, mask: object, parameters: Parameters, labels: Sequence[int] | None, device: str
) -> dict[int, Result]:
    """By label. Without `labels`, the one in the parameters."""
    settings, reading = parameters.resolve()
    labels = list(dict.fromkeys(replace(reading, label=label).label for label in labels or [reading.label]))
    original = original_engine.extractor(parameters) if settings.engine == "pyradiomics" else None
    image, mask = read_image(image, "image"), read_image(mask, "mask")
    if original:
        return {label: original.execute(image, mask, label) for label in labels}

    given = label_image(mask, reading.label_channel)
    scan, mask = aligned(image, given, labels, settings, reading)
    names = {f"label {label}" if len(labels) > 1 else "": label for label in labels}
    masks, results = {name: select(mask, label) for name, label in names.items()}, {}
    provenance = Provenance(parameters, settings, image, given, mask) if reading.additional_info else None
    with prepared(scan, masks, settings, device) as scenes:
        for scene in scenes:
            features = measure(scene, settings)
            for roi in scene.rois:
                label = names[roi.name]
                results[label] = Result(
                    provenance.of(label, masks[roi.name], scene, roi) if provenance else {}
                )
                results[label].update((name, np.float64(value)) for name, value in features[roi.name].items())
    return {label: results[label] for label in labels}
