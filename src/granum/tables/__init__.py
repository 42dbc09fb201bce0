"""From files, frames and arrays to typed columns and one matrix of numbers."""
