"""What the benchmarks and hack/layout share."""
