"""The scalers and the imputer that learners share. They take encoded rows, and keep their state as plain data."""
