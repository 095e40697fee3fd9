"""The text index of archived pages."""
