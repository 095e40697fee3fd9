"""What the markup around an element says of it: its names, its caption and its marks."""
