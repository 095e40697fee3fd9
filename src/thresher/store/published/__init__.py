"""Publications, the versions written under them, and the tables that sources share."""
