"""Lungs, lobes and opacities."""
