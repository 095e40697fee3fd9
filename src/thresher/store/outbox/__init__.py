"""What runs tell others, in the transaction that makes it true, and who has read it."""
