"""Going on with the CPU when a GPU's memory runs out, which another process on it can bring about."""

import logging
import re
import sys
from collections.abc import Callable

log = logging.getLogger(__name__)

# Only torch's own allocator raises a class of its own. The driver, cuBLAS and cuDNN say it in words.
OUT_OF_MEMORY = re.compile(r"out of memory|ALLOC(ATION)?_FAILED")


def or_on_cpu[Answer](device: str, work: Callable[[str], Answer]) -> Answer:
    """`work` takes a device's name. The next call tries the GPU again."""
    try:
        return work(device)
    except RuntimeError as error:
        if device == "cpu" or not OUT_OF_MEMORY.search(str(error)):
            raise
    log.warning("The GPU is out of memory, so this step runs on the CPU")
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    return work("cpu")
