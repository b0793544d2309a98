"""A stranger's plugin in a process of its own. This contains its accidents, and is no sandbox."""
