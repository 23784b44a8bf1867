"""Triton and pytest on pumice, an emulator of AMD GPUs. See `pumice.triton` and `pumice.pytest_plugin`."""
