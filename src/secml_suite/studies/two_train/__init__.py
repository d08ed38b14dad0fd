"""A variational quantum circuit that defends two trains, in three worlds."""
