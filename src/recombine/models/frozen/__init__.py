"""Views that are computed and never trained, and the readouts on them."""
