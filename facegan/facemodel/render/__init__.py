"""Seeded portraits of the head model, with exact 3D truth."""
