"""Reading and writing images, meshes and stored arrays."""
