"""Each part has `measure(args)`, which yields figures or raises `Failed`."""
