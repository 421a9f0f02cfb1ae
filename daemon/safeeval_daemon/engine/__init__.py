"""The one loop: commit results, plan the missing steps, and run them."""
