"""Which combinations to collect next. Nothing here needs torch."""
