"""Reading users' files: discover them, detect each one's header, and read its cells as text."""
