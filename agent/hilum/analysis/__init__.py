"""From a series to measurements and findings. Nothing here knows of sockets, queues or the ledger."""
