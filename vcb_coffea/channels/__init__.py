"""The parts that channel processors are built from."""
