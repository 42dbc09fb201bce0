"""A `RuleSet` for other systems. Each export prints the one `Recipe`."""
