"""What one gc leaves for the next."""

from sqlalchemy import Column, Text

from thresher.store.schema.base import table

# The sources that were running when the chore came to them.
put_off = table("put_off", Column("source", Text, primary_key=True))
