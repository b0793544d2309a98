"""The reading room's page, and the REST API that it uses."""
