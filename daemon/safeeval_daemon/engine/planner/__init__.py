"""Which steps and decisions the log is missing. All but the cache is a pure function of the projections."""
