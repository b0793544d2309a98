"""From a reader's strokes to the masks that a worker is given."""

from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from itertools import batched

import numpy as np

from hilum.imaging.volume import Labels
from hilum.node import durable
from hilum.node.spool import Spool, digest_of
from hilum.node.stored import StoredResult
from hilum.segmentation.masks import Opacity


def painted(result: StoredResult, edits: Iterable[tuple[int, Sequence[int]]]) -> Labels:
    """The opacities after runs of start, length and label on each slice. Raises `ValueError`."""
    before = result.mask("opacities")
    after = before.copy()
    planes, left = after.reshape(len(after), -1), after.size
    for index, runs in edits:
        if index >= len(planes) or len(runs) % 3:
            raise ValueError(f"An edit needs a slice below {len(planes)}, and its runs in threes.")
        for start, length, label in batched(runs, 3, strict=True):
            if start + length > planes.shape[1] or label > max(Opacity) or (left := left - length) < 0:
                raise ValueError(f"Slice {index} has a run past its end, an unknown label or too many runs.")
            planes[index, start : start + length] = label
    if np.array_equal(before, after):
        raise ValueError("The edits change nothing. Accept the result instead.")
    return after


def keep(spool: Spool, result: StoredResult, drawn: Mapping[str, Labels], earlier: str | None) -> str:
    """Store masks, with those of the other kinds that were drawn earlier. Returns their digest."""
    masks = {kind: result.on_volume(labels) for kind, labels in drawn.items()}
    if earlier:
        with np.load(spool.drawn(earlier)) as before:
            masks |= {kind: before[kind] for kind in before.keys() - masks.keys()}
    buffer = BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **masks)
    durable.write_whole(path := spool.drawn(digest := digest_of(buffer.getvalue())), buffer.getvalue())
    durable.sync(path.parent)
    return digest
