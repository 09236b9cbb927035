"""Rules that hold rows out. A split is a pure function of the table and the split settings."""
