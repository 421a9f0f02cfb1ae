"""The Prometheus metrics. They are read from the projections at each scrape, so a restart loses none."""
