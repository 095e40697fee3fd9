"""The archive: every response as a WARC record, and every download, in a folder or a bucket."""
