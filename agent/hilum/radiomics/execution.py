"""One run of the extractor: from an image, a mask and parameters to diagnostics and features."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hilum.radiomics import original_engine
from hilum.radiomics.devices import or_on_the_cpu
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
    if labels is not None and len(labels) == 0:
        raise ValueError("the list of labels is empty")
    wanted = [reading.label] if labels is None else labels
    chosen = list(dict.fromkeys(replace(reading, label=label).label for label in wanted))
    if settings.engine == "pyradiomics":
        original = original_engine.extractor(Parameters.of(settings, reading))
        pair = read_image(image, "image"), read_image(mask, "mask")
        return {label: _numbers(original.execute(*pair, label)) for label in chosen}

    image, given = read_image(image, "image"), label_image(read_image(mask, "mask"), reading.label_channel)
    scan, mask = aligned(image, given, chosen, settings, reading)
    names = {f"label {label}" if len(chosen) > 1 else "": label for label in chosen}
    masks, results = {name: select(mask, label) for name, label in names.items()}, {}
    provenance = Provenance(parameters, settings, image, given, mask) if reading.additional_info else None

    def work(on: str) -> None:
        with prepared(scan, masks, settings, on) as scenes:
            for scene in scenes:
                features = measure(scene, settings)
                for roi in scene.rois:
                    label = names[roi.name]
                    diagnostics = provenance.of(label, masks[roi.name], scene, roi) if provenance else {}
                    results[label] = _numbers({**diagnostics, **features[roi.name]})

    or_on_the_cpu(work, device)
    return {label: results[label] for label in chosen}


def _numbers(result: Mapping[str, Any]) -> Result:
    return Result((k, v if k.startswith("diagnostics_") else np.float64(v)) for k, v in result.items())
