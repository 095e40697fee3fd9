"""`thresher run`: one process keeps a run's workers going, and then ends the run."""
