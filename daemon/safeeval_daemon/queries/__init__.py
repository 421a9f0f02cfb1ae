"""What people and programs are shown. Each query is a pure function of the projections."""
