"""The plugin contract."""

import dataclasses
import inspect
import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pydantic import TypeAdapter, ValidationError

from hilum.analysis.findings import KEY, NOT_APPLICABLE, Answer, Finding, one_line

if TYPE_CHECKING:
    from hilum.analysis.study import Study

log = logging.getLogger(__name__)

SECONDS, MAX_SECONDS = 30.0, 300

type SiteModel = Callable[[Study], Finding]


class PluginError(Exception):
    """Its message is already in words."""


@dataclass(frozen=True)
class Wants:
    """The series that a plugin is made for. Any other gets the finding "not applicable"."""

    max_thickness_mm: float | None = None
    contrast: bool | None = None
    kernel: Literal["soft", "sharp"] | None = None
    whole_lungs: bool = False

    def unmet(self, study: Study) -> str | None:
        scan = study.acquisition
        if self.max_thickness_mm and scan.thickness_mm > self.max_thickness_mm + 0.01:
            return f"It needs slices of at most {self.max_thickness_mm:g} mm, not {scan.thickness_mm:.3g}."
        if self.kernel and scan.kernel != self.kernel:
            return f"It needs a {self.kernel} kernel, and this one is {scan.kernel or 'unknown'}."
        if self.whole_lungs and not study.coverage.complete:
            return "It needs the whole lungs."
        if self.contrast is not None and study.contrast != self.contrast:
            return f"It needs a scan {'with' if self.contrast else 'without'} contrast."
        return None


@dataclass(frozen=True)
class Plugin:
    """Call it with a study. The fields from `source` on are a site's, and not its author's."""

    name: str
    version: str
    function: Callable[..., Finding]
    takes: frozenset[str] = frozenset()
    series: Wants = field(default_factory=Wants)
    settings: type | None = None
    load: Callable[..., Any] | None = None
    seconds: float = SECONDS
    source: str = ""  # the name of its file or entry point
    options: Mapping[str, Any] = field(default_factory=dict)
    site_model: SiteModel | None = None
    shadow: bool = False
    error: str | None = None
    _models: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def broken(cls, name: str, error: str, version: str = "unknown") -> Plugin:
        """It fails each study visibly, rather than vanish."""

        def fail(study: Study) -> Finding:
            raise PluginError(error)

        return cls(name, version, fail, settings=dict, source=name, error=error)

    def __call__(self, study: Study) -> Finding:
        if reason := self.series.unmet(study):
            return Finding(self.name, NOT_APPLICABLE, basis="Rule on the series", reasons=(reason,))
        extras = self.prepare(study.device)
        finding = self.function(study, **{name: extras[name] for name in self.takes})
        if not isinstance(finding, Finding):
            raise TypeError(f"it returned {type(finding).__name__}, not a Finding")
        for label, mask in finding.masks.items():
            if mask.shape != study.hu.shape:
                raise ValueError(
                    f"its mask {label!r} has the shape {mask.shape}, not the study's {study.hu.shape}"
                )
        return finding

    def answer(self, study: Study) -> Answer:
        """Run the plugin. Its failure is reported by name, and costs no other plugin its finding."""
        try:
            return Answer(self.name, self.version, self(study), shadow=self.shadow)
        except (Exception, SystemExit) as error:
            log.error("The plugin %s failed", self.name, exc_info=not isinstance(error, PluginError))
            return Answer(self.name, self.version, error=in_words(error), shadow=self.shadow)

    def prepare(self, device: str) -> dict[str, Any]:
        """What its function may take after the study."""
        settings = self._typed_settings()
        model = self._model(device, settings)
        return {"settings": settings, "model": model, "site_model": self.site_model, "seconds": self.seconds}

    def _typed_settings(self) -> Any:
        if self.settings is dict:
            return dict(self.options)
        known = list(inspect.signature(self.settings).parameters) if self.settings else []
        if strange := self.options.keys() - known:
            raise PluginError(
                f"it has no setting {min(strange)!r}. Its settings are: {', '.join(known) or 'none'}."
            )
        try:
            return self.settings and TypeAdapter(self.settings).validate_python(dict(self.options))
        except ValidationError as error:
            first = error.errors()[0]
            raise PluginError(f"its setting {'.'.join(map(str, first['loc']))}: {first['msg']}") from None

    def _model(self, device: str, settings: Any) -> Any:
        key = repr((device, self.options))
        if self.load and key not in self._models:
            if device != "cpu":
                from hilum.segmentation.compute import choose_device  # it imports torch

                device = str(choose_device(device))
            self._models.clear()
            self._models[key] = self.load(*(device, settings)[: len(inspect.signature(self.load).parameters)])
        return self._models.get(key)


def plugin(
    *,
    name: str,
    version: str,
    series: Wants | None = None,
    settings: type | None = None,
    load: Callable[..., Any] | None = None,
    seconds: float = SECONDS,
) -> Callable[[Callable[..., Finding]], Plugin]:
    """Make a plugin of a function from a `Study` to a `Finding`.

    The function may also take `settings`, an instance of that dataclass or pydantic model; `model`, which
    `load(device)` or `load(device, settings)` makes once; and `site_model`, a site's bundle of the same name.
    """
    if not KEY.fullmatch(name):
        raise ValueError(f"A plugin's name must match {KEY.pattern}: {name!r}.")
    if not re.fullmatch(r"[\w.+-]{1,32}", version):
        raise ValueError(f"A plugin's version must look like 1.0: {version!r}.")
    if settings and not (dataclasses.is_dataclass(settings) or hasattr(settings, "model_fields")):
        raise TypeError("A plugin's settings must be a dataclass or a pydantic model.")
    if not 0 < seconds <= MAX_SECONDS:
        raise ValueError(f"A plugin may take up to {MAX_SECONDS} seconds.")
    offered = {"site_model", *["settings"] * bool(settings), *["model"] * bool(load)}

    def make(function: Callable[..., Finding]) -> Plugin:
        takes = frozenset(offered.intersection(list(inspect.signature(function).parameters)[1:]))
        return Plugin(name, version, function, takes, series or Wants(), settings, load, seconds)

    return make


def name_from(text: str) -> str:
    """A valid plugin name, for a file or an entry point."""
    name = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")
    return (name if name[:1].isalpha() else f"model_{name}")[:31]


def in_words(error: BaseException) -> str:
    return one_line(str(error) if isinstance(error, PluginError) else f"{type(error).__name__}: {error}", 500)
