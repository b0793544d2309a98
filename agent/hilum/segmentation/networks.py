"""The U-Nets, their weight files, and how they are made ready for inference."""

import hashlib
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

WEIGHTS = Path(__file__).parent / "weights"


class Block(nn.Sequential):
    def __init__(self, dims: int, inputs: int, outputs: int, stride: int = 1) -> None:
        conv, norm = (nn.Conv2d, nn.BatchNorm2d) if dims == 2 else (nn.Conv3d, nn.BatchNorm3d)
        super().__init__(
            conv(inputs, outputs, 3, stride, 1, bias=False),
            norm(outputs),
            nn.ReLU(inplace=True),
            conv(outputs, outputs, 3, 1, 1, bias=False),
            norm(outputs),
            nn.ReLU(inplace=True),
        )

    def fold_batch_norm(self) -> None:
        for i in (0, 3):
            self[i], self[i + 1] = fuse_conv_bn_eval(self[i], self[i + 1]), nn.Identity()  # type: ignore[type-var, arg-type]


class UNet(nn.Module):
    """A U-Net with additive skips.

    In 2D it packs each 2 × 2 pixels into channels, which gives full-resolution output at a quarter of
    the cost.
    """

    def __init__(self, dims: int, inputs: int, outputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.dims, self.outputs = dims, outputs
        conv, packing = (nn.Conv2d, 4) if dims == 2 else (nn.Conv3d, 1)
        pairs = list(pairwise(widths))
        self.stem = Block(dims, inputs * packing, widths[0])
        self.down = nn.ModuleList(Block(dims, fine, coarse, stride=2) for fine, coarse in pairs)
        self.narrow = nn.ModuleList(conv(coarse, fine, 1) for fine, coarse in reversed(pairs))
        self.up = nn.ModuleList(Block(dims, fine, fine) for fine, _ in reversed(pairs))
        self.head = conv(widths[0], outputs * packing, 1)

    @property
    def layout(self) -> torch.memory_format:
        return torch.channels_last if self.dims == 2 else torch.channels_last_3d

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.head.weight.dtype)
        x = F.pixel_unshuffle(x, 2) if self.dims == 2 else x
        skips = [self.stem(x.contiguous(memory_format=self.layout))]
        for down in self.down:
            skips.append(down(skips[-1]))
        x = skips.pop()
        for narrow, up in zip(self.narrow, self.up, strict=True):
            x = narrow(x)
            with torch.autocast(x.device.type, enabled=False):  # it would upsample in float32
                x = F.interpolate(x, scale_factor=2)
            x = up(x.add_(skips.pop()))
        x = self.head(x).contiguous()
        return (F.pixel_shuffle(x, 2) if self.dims == 2 else x).float()

    def place(self, device: torch.device) -> UNet:
        return self.to(device, memory_format=self.layout)  # type: ignore[call-overload, no-any-return]

    def freeze(self, device: torch.device) -> UNet:
        """Turn this network into its fastest form on `device`. It cannot be trained afterwards."""
        for module in list(self.eval().modules()):
            if isinstance(module, Block):
                module.fold_batch_norm()
        native_bfloat16 = device.type == "cpu" and cpu_has_bfloat16()
        dtype = torch.bfloat16 if native_bfloat16 else torch.float32
        return self.requires_grad_(False).to(dtype).place(device)

    def save(self, path: Path) -> None:
        state = {k: v.half() if v.is_floating_point() else v for k, v in self.state_dict().items()}
        path.write_bytes(save({k: v.cpu().contiguous() for k, v in state.items()}))

    @classmethod
    def load(cls, path: Path) -> UNet:
        """Read a weight file, whose shapes give the architecture."""
        try:
            return cls._from_state(load_file(path))
        except (OSError, SafetensorError, KeyError, RuntimeError) as error:
            raise ValueError(f"{path} cannot be read as one of Hilum's weight files: {error}") from error

    @classmethod
    def _from_state(cls, state: dict[str, Tensor]) -> UNet:
        stem = state["stem.0.weight"]
        dims = stem.ndim - 2
        packing = 4 if dims == 2 else 1
        depth = sum(key.startswith("narrow.") for key in state) // 2
        widths = (len(stem), *(len(state[f"down.{i}.0.weight"]) for i in range(depth)))
        net = cls(dims, stem.shape[1] // packing, len(state["head.bias"]) // packing, widths)
        net.load_state_dict(state)
        return net


def weight_file(folder: Path, network: str) -> Path:
    return folder / f"{network}.safetensors"


def version_of(method: int | str, files: Iterable[Path]) -> str:
    return f"{method}+{hashlib.sha256(b''.join(file.read_bytes() for file in files)).hexdigest()[:12]}"


def cpu_has_bfloat16() -> bool:
    # Emulated bfloat16 is several times slower than float32.
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
