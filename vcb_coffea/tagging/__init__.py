"""Networks: their inputs, their cards, and inference in the worker or through Triton."""
