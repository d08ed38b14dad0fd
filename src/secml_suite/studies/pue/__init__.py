"""Primary-user emulation in a cognitive radio network: SOMs at the edge, and a CNN at the core."""
