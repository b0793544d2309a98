"""Other projects' lung segmenters behind Hilum's contract. Each needs its extra."""
