"""Topology, sampling, neighbours, alignment and rasterisation of triangle meshes."""
