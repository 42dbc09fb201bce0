"""Fitted models as plain data: their evaluation and their text. Nothing here is compiled."""
