"""What the console shows, a page at a time. It reads an open database, and changes nothing."""
