"""A torch model that returns a mask. Its one layer is set by hand: load your own weights in its place."""

import torch

from hilum import Finding, Study, plugin


def load(device: str) -> torch.nn.Conv2d:
    net = torch.nn.Conv2d(1, 1, 7, padding="same", padding_mode="replicate")
    net.load_state_dict({"weight": torch.full((1, 1, 7, 7), 1 / 49), "bias": torch.tensor([600.0])})
    return net.to(device).eval()


@plugin(name="dense_lung", version="1.0", load=load)
def dense_lung(study: Study, model: torch.nn.Conv2d) -> Finding:
    with torch.inference_mode():
        slices = torch.tensor(study.hu)[:, None].split(16)
        marked = torch.cat([(model(each.to(model.weight)) > 0).cpu() for each in slices])
    dense = study.region(marked[:, 0].numpy() & study.lungs.mask)
    return Finding(
        label="Dense lung",
        value=dense.ml,
        unit="ml",
        basis="Rule, as a convolution",
        reasons=("Lung whose surroundings are denser than -600 HU.",),
        masks={"Dense lung": dense.mask},
    )
