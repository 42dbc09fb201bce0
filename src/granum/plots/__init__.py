"""Pictures of models, drawn with Matplotlib. Each takes the axes to draw on, or makes them, and returns them."""

from granum.plots.hyperboxes import box_growth, boxes, cluster_tree, decision_regions, row_against_boxes
from granum.plots.maps import component_planes, map_grid, rows_on_map, u_matrix
from granum.plots.rules import column_effects, rule_conditions, waterfall
from granum.plots.scores import accuracy_against_size, calibration, decision_curve
from granum.plots.terms import fuzzy_terms, weight_map

__all__ = [
    "accuracy_against_size",
    "box_growth",
    "boxes",
    "calibration",
    "cluster_tree",
    "column_effects",
    "component_planes",
    "decision_curve",
    "decision_regions",
    "fuzzy_terms",
    "map_grid",
    "row_against_boxes",
    "rows_on_map",
    "rule_conditions",
    "u_matrix",
    "waterfall",
    "weight_map",
]
