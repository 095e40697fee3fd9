"""The commands, by topic. Each imports what is slow only when it runs, so `--help` is quick."""
