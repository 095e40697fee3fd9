"""An optional copy of the fetch log and of page changes, in ClickHouse."""
