"""On PYTHONPATH while pyradiomics builds: the installed versioneer then stands in for its broken copy."""

import versioneer  # noqa: F401
