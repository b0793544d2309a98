"""Many small studies, sent while things break, and the check of what became of each."""
