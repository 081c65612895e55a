"""Nature-inspired optimisers: one short file each, and the loop that runs them."""
