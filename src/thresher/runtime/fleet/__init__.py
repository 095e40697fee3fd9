"""`thresher worker`: it begins queued runs, works on any run that is shared, and ends them."""
