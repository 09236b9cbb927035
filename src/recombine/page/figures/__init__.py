"""The page's figures. Each function takes stored numbers and returns a `Figure`."""
