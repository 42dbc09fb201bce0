"""Reports: single pages that work offline and hold no training rows."""

MIN_ROWS = 5  # Behind any rule, bar or category that a page shows.
