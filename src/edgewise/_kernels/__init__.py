"""The back ends: `reference` (plain torch, the definition), `cpu` (Numba) and `cuda` (Triton).

Each has the same functions, over `structure.Edges` and tensors shaped [rows, heads, width].
They check nothing: `Graph` vouches for the indices and `ops` for the shapes.
"""
