"""From files to a volume in Hounsfield units, with its geometry."""
