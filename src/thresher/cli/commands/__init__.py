"""The commands, by topic. Each imports what it needs when it runs, so `--help` is quick."""
