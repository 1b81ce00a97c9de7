"""The methods of the two papers in docs/papers.md, and the baselines beside them."""
