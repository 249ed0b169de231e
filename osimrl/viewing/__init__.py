"""What a simulation looks like: shapes, their places in each state, and pictures of them."""
