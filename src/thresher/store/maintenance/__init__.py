"""The database's side of gc, roll-ups, backup, restore, and WARC import and export."""
