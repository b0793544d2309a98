"""The share of the lungs below a threshold, with its mask."""

from dataclasses import dataclass

from scipy import ndimage

from hilum import Finding, Study, Wants, plugin


@dataclass
class Settings:
    threshold_hu: float = -950
    flag_percent: float = 15


# Contrast makes lung denser, and a sharp kernel's noise passes for emphysema.
@plugin(name="emphysema", version="1.0", settings=Settings, series=Wants(contrast=False, kernel="soft"))
def emphysema(study: Study, settings: Settings) -> Finding:
    low = study.lungs.mask & (ndimage.uniform_filter(study.hu, (1, 3, 3)) < settings.threshold_hu)
    share = 100 * low.sum() / study.lungs.mask.sum()
    return Finding(
        label="Low attenuation area",
        value=share,
        unit="%",
        flag=share > settings.flag_percent,
        basis="Measurement",
        reasons=(f"{study.region(low).ml:.0f} ml of lung lie below {settings.threshold_hu:g} HU.",),
        masks={"Low attenuation": low},
    )
