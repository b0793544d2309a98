"""Clinical values: what they are called, their units, and which belong to a study."""
