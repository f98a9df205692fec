"""Where work runs: devices, worker processes and clusters."""
