"""Reports: single pages that work offline and hold no training rows."""
