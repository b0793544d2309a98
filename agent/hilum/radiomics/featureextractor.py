# ruff: noqa: N802, N803, N815
"""pyradiomics' extractor, with its names for methods, arguments and attributes."""

import json
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from hilum.radiomics import names
from hilum.radiomics.checks import known
from hilum.radiomics.devices import device_name
from hilum.radiomics.parameters import Parameters, spelled

Source = str | PathLike[str] | Mapping[str, Any]


class RadiomicsFeatureExtractor:
    """Takes a parameter file or a dictionary of the same form, and settings that override it.

    `settings`, `enabledImagetypes` and `enabledFeatures` may be changed between calls. A name or value
    that Hilum lacks raises ValueError. `device` is "auto", "cpu", "cuda" or "cuda:N".
    """

    settings: dict[str, Any]
    enabledImagetypes: dict[str, Any]
    enabledFeatures: dict[str, Any]

    def __init__(self, parameters: Source | None = None, /, *, device: str = "auto", **settings: Any) -> None:
        self.device = device_name(device)
        self.featureClassNames = list(names.PYRADIOMICS_CLASSES)
        chosen = Parameters() if parameters is None else Parameters.read(parameters)
        chosen.settings |= spelled(settings)
        self._adopt(chosen)

    def execute(
        self,
        imageFilepath: object,
        maskFilepath: object,
        label: int | None = None,
        label_channel: int | None = None,
        voxelBased: bool = False,
    ) -> OrderedDict[str, Any]:
        """Diagnostics and features of one label. Image and mask are paths or SimpleITK images."""
        if voxelBased:
            raise ValueError("Hilum has no voxelBased extraction")
        chosen = None if label is None else [label]
        (result,) = self.executeLabels(imageFilepath, maskFilepath, chosen, label_channel).values()
        return result

    def executeLabels(
        self,
        imageFilepath: object,
        maskFilepath: object,
        labels: Sequence[int] | None,
        label_channel: int | None = None,
    ) -> dict[int, OrderedDict[str, Any]]:
        """`execute` for several labels in one pass, in which the image is resampled and filtered once."""
        from hilum.radiomics.execution import execute  # it imports SimpleITK

        settings = spelled(self.settings) | (
            {} if label_channel is None else {"label_channel": label_channel}
        )
        parameters = Parameters(settings, self.enabledImagetypes, self.enabledFeatures)
        return execute(imageFilepath, maskFilepath, parameters, labels, self.device)

    def loadParams(self, paramsFile: Source) -> None:
        self._adopt(Parameters.read(paramsFile))

    def loadJSONParams(self, JSON_configuration: str) -> None:
        self._adopt(Parameters.read(json.loads(JSON_configuration)))

    def addProvenance(self, provenance_on: bool = True) -> None:
        self.settings["additionalInfo"] = provenance_on

    def enableAllImageTypes(self) -> None:
        self.enabledImagetypes |= {name: {} for name in names.PYRADIOMICS_IMAGE_TYPES}

    def disableAllImageTypes(self) -> None:
        self.enabledImagetypes = {}

    def enableImageTypeByName(
        self, imageType: str, enabled: bool = True, customArgs: Mapping[str, Any] | None = None
    ) -> None:
        name = known(imageType, names.IMAGE_TYPES, "image type")
        if enabled:
            self.enabledImagetypes[name] = spelled(customArgs or {})
        else:
            self.enabledImagetypes.pop(name, None)

    def enableImageTypes(self, **enabledImagetypes: Mapping[str, Any] | None) -> None:
        for name, settings in enabledImagetypes.items():
            self.enableImageTypeByName(name, customArgs=settings)

    def enableAllFeatures(self) -> None:
        self.enabledFeatures |= {group: [] for group in self.featureClassNames}

    def disableAllFeatures(self) -> None:
        self.enabledFeatures = {}

    def enableFeatureClassByName(self, featureClass: str, enabled: bool = True) -> None:
        group = known(featureClass, names.DEFAULT_FEATURES, "feature class")
        if enabled:
            self.enabledFeatures[group] = []
        else:
            self.enabledFeatures.pop(group, None)

    def enableFeaturesByName(self, **enabledFeatures: Sequence[str] | None) -> None:
        for group, chosen in enabledFeatures.items():
            self.enabledFeatures[known(group, names.DEFAULT_FEATURES, "feature class")] = chosen

    def _adopt(self, parameters: Parameters) -> None:
        parameters.resolve()  # a mistake shows now, not after the first image is read
        self.settings = parameters.settings
        self.enabledImagetypes = parameters.image_types
        self.enabledFeatures = parameters.features
