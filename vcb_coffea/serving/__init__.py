"""NVIDIA Triton: model repositories, a local server and the client."""
