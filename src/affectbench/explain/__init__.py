"""Explanations of answers: Grad-CAM maps, and sentences about streams and scenes."""
