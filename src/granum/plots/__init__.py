"""Pictures of models, drawn with Matplotlib. Each takes the axes to draw on, or makes them, and returns them."""

from granum.plots.maps import component_planes, map_grid, rows_on_map, u_matrix

__all__ = ["component_planes", "map_grid", "rows_on_map", "u_matrix"]
