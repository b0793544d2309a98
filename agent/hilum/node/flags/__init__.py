"""Flags for a reading worklist: when one is called for, what it says, and how it stands."""

from hilum.node.flags.flag import PREFIX
from hilum.node.flags.state import state_of

__all__ = ["PREFIX", "state_of"]
