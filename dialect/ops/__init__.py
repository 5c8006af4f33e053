"""The ops and their verifiers, by family."""
