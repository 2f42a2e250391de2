"""The change log: reading it, going back along it, and erasing text from it."""
