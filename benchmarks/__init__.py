"""twolane against its targets and its peers. Run `make bench`."""
