"""The experiments of the papers, each ending in its table beside the paper's figures."""
