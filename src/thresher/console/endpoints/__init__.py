"""The JSON API: a module for each subject, each with a `router`."""
