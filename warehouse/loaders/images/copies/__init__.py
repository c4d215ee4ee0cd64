"""Recognizing images that are flipped, rotated, zoomed, stretched or recompressed copies of each other."""
